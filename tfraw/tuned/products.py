"""A wide dense layer whose kernel is never copied.

With a small batch, rearranging a large kernel costs about as much as multiplying by it, and the
ordinary `MatMul` kernel rearranges it going forward, and on some processors going back.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.tuned.gradients import with_gradient

_LARGE = 20_000  # weights in a kernel


def dense(
    plain: Callable[..., tf.Tensor], x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
) -> tf.Tensor:
    if not tuned.runs_kernels() or len(x.shape) != 2 or kernel.shape[0] * kernel.shape[1] < _LARGE:
        return plain(x, kernel, bias)
    return with_gradient(_product, x, tf.cast(kernel, x.dtype)) + tf.cast(bias, x.dtype)


def _product(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
    def backward(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if 8 * (x.shape[0] or 1) < kernel.shape[1]:
            # dy @ kernel^T, as (kernel @ dy^T)^T: only the small matrices are transposed.
            dx = tf.transpose(tf.matmul(kernel, dy, transpose_b=True))
        else:
            dx = tf.matmul(dy, kernel, transpose_b=True)
        return dx, tf.matmul(x, dy, transpose_a=True)

    return matmul(x, kernel), backward


def matmul(a: tf.Tensor, b: tf.Tensor, **transposes: bool) -> tf.Tensor:
    """A batch of one product, because oneDNN's batched kernel reads its operands where they lie."""
    return tf.squeeze(tf.matmul(tf.expand_dims(a, 0), tf.expand_dims(b, 0), **transposes), 0)
