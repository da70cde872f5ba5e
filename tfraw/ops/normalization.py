"""Normalisation: by the batch (Ioffe and Szegedy, 2015), or of each example by itself.

Of the former, `batch_norm` trains and `normalize` evaluates.
"""

import math

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.ops import replicas
from tfraw.ops.declaration import op
from tfraw.ops.shapes import require_floats, sizes


@op
def normalize(
    x: tf.Tensor,
    mean: tf.Tensor,
    variance: tf.Tensor,
    gamma: tf.Tensor,
    beta: tf.Tensor,
    epsilon: float = 1e-3,
    axis: int = -1,
) -> tf.Tensor:
    """Standardise each feature along `axis` by given statistics, then scale and shift it.

    y = (x - mean) / sqrt(variance + epsilon) * gamma + beta
    """
    require_floats(x)
    factor = gamma * tf.math.rsqrt(variance + epsilon)
    centred = tf.cast(x, mean.dtype) - _along(axis, mean, x)
    return tf.cast(centred * _along(axis, factor, x) + _along(axis, beta, x), x.dtype)


@op
def batch_norm(
    x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float = 1e-3, axis: int = -1
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Normalise by the statistics of the batch itself; return the result, mean and variance.

        mean = mean(x), variance = mean((x - mean)^2), over every axis but `axis`
        y = (x - mean) / sqrt(variance + epsilon) * gamma + beta

    The batch is the global one, across replicas. The statistics are returned for the moving
    averages, and carry no gradient.
    """
    others = [other for other in range(len(x.shape)) if other != axis % len(x.shape)]
    precise = tf.cast(x, gamma.dtype)
    count = tf.cast(tf.size(x) // x.shape[axis], gamma.dtype)
    total, count = replicas.all_reduce([tf.reduce_sum(precise, others), count])
    mean = total / count
    squares = tf.reduce_sum(tf.square(precise - _along(axis, mean, x)), others)
    variance = replicas.all_reduce(squares) / count
    y = normalize(x, mean, variance, gamma, beta, epsilon, axis)
    return y, tf.stop_gradient(mean), tf.stop_gradient(variance)


@op
def layer_norm(
    x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor | None = None, epsilon: float = 1e-5
) -> tf.Tensor:
    """Standardise each row by its own statistics, whatever its batch (Ba and others, 2016).

    mean = mean(x), variance = mean((x - mean)^2), over the last axis
    y = (x - mean) / sqrt(variance + epsilon) * gamma + beta
    """
    require_floats(x)
    centred = tf.cast(x, gamma.dtype)
    centred -= tf.reduce_mean(centred, axis=-1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
    y = centred * tf.math.rsqrt(variance + epsilon) * gamma
    return tf.cast(y if beta is None else y + beta, x.dtype)


@op
def rms_norm(x: tf.Tensor, gamma: tf.Tensor, epsilon: float = 1e-5) -> tf.Tensor:
    """Layer normalisation without the centring (Zhang and Sennrich, 2019), as in Llama.

    y = x / sqrt(mean(x^2) + epsilon) * gamma, over the last axis
    """
    require_floats(x)
    precise = tf.cast(x, gamma.dtype)
    mean_square = tf.reduce_mean(tf.square(precise), axis=-1, keepdims=True)
    return tf.cast(precise * tf.math.rsqrt(mean_square + epsilon) * gamma, x.dtype)


@op
def group_norm(
    x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, groups: int = 32, epsilon: float = 1e-5
) -> tf.Tensor:
    """Standardise each group of an example's channels, over all its pixels (Wu and He, 2018).

    mean = mean(x), variance = mean((x - mean)^2), over the pixels and the group's channels
    y = (x - mean) / sqrt(variance + epsilon) * gamma + beta
    """
    require_floats(x)
    batch, *pixels, channels = sizes(x)
    if groups < 1 or channels % groups:
        raise TfrawError(f"{channels} channels do not split into {groups} equal groups")
    shape = [batch, math.prod(pixels), groups, channels // groups]
    centred = tf.reshape(tf.cast(x, gamma.dtype), shape)
    centred -= tf.reduce_mean(centred, axis=[1, 3], keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=[1, 3], keepdims=True)
    standard = tf.reshape(centred * tf.math.rsqrt(variance + epsilon), sizes(x))
    return tf.cast(standard * gamma + beta, x.dtype)


def _along(axis: int, features: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """A vector, shaped to broadcast along one axis of `x`."""
    trailing = len(x.shape) - 1 - axis % len(x.shape)
    return tf.reshape(features, [-1] + [1] * trailing) if trailing else features
