"""Batch normalisation of pictures in one kernel forward and one backward, in place of a dozen."""

from collections.abc import Callable

import tensorflow as tf

from tfraw import tuned

Result = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


def batch_norm(
    plain: Callable[..., Result],
    x: tf.Tensor,
    gamma: tf.Tensor,
    beta: tf.Tensor,
    epsilon: float,
    axis: int,
) -> Result:
    applies = (
        tuned.runs_kernels()
        and tf.distribute.get_strategy().num_replicas_in_sync == 1
        and (len(x.shape), axis % 4, x.dtype) == (4, 3, tf.float32)
    )
    if not applies:
        return plain(x, gamma, beta, epsilon, axis)
    y, mean, unbiased_variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=epsilon
    )
    count = tf.cast(tf.size(x) // x.shape[-1], tf.float32)
    return y, tf.stop_gradient(mean), tf.stop_gradient(unbiased_variance * (count - 1) / count)
