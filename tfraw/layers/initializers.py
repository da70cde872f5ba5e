"""Starting values for weights. An initializer is a function of a shape, a key and a type."""

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from tfraw.ops import Key

Initializer = Callable[[Sequence[int], Key, tf.DType], tf.Tensor]


def constant(value: float) -> Initializer:
    """The initializer that sets every entry to `value`."""
    return lambda shape, _key, dtype: tf.fill(shape, tf.constant(value, dtype))


zeros, ones = constant(0.0), constant(1.0)


def truncated_normal(
    shape: Sequence[int], key: Key, dtype: tf.DType = tf.float32, stddev: float = 0.1
) -> tf.Tensor:
    """Normal draws, drawn again when they fall beyond two standard deviations."""
    return tf.random.stateless_truncated_normal(shape, key.pair, stddev=stddev, dtype=dtype)


def glorot_uniform(shape: Sequence[int], key: Key, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Variance 2 / (fan in + fan out), which keeps both signals and gradients at their size."""
    limit = math.sqrt(6 / sum(_fans(shape)))
    return tf.random.stateless_uniform(shape, key.pair, -limit, limit, dtype)


def he_normal(shape: Sequence[int], key: Key, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Variance 2 / fan in, which makes up for the half that a ReLU drops."""
    fan_in, _ = _fans(shape)
    return tf.random.stateless_normal(shape, key.pair, stddev=math.sqrt(2 / fan_in), dtype=dtype)


def small_uniform(shape: Sequence[int], key: Key, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Uniform within 0.05 of zero, for a look-up table, where the number of rows is no fan in."""
    return tf.random.stateless_uniform(shape, key.pair, -0.05, 0.05, dtype)


def small_normal(shape: Sequence[int], key: Key, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """A standard deviation of 0.02, whatever the shape, as in GPT-2."""
    return tf.random.stateless_normal(shape, key.pair, stddev=0.02, dtype=dtype)


def orthogonal(shape: Sequence[int], key: Key, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Orthonormal rows or columns: a state multiplied by it at every step keeps its length."""
    rows, columns = math.prod(shape[:-1]), shape[-1]
    tall = tf.random.stateless_normal(
        [max(rows, columns), min(rows, columns)], key.pair, dtype=dtype
    )
    q, r = tf.linalg.qr(tall)
    q *= tf.sign(tf.linalg.diag_part(r))  # without this, QR favours some orientations
    return tf.reshape(q if rows >= columns else tf.transpose(q), shape)


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    """How many inputs feed one output, and how many outputs one input feeds."""
    if len(shape) == 1:
        return shape[0], shape[0]
    window = math.prod(shape[:-2])
    return window * shape[-2], window * shape[-1]
