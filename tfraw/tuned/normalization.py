"""Batch normalisation of pictures in one kernel forward and one backward, in place of a dozen."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf


def fused_batch_norm(
    _: Callable[..., Any], x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: Any, axis: int
) -> Any:
    applies = (
        tf.distribute.get_strategy().num_replicas_in_sync == 1
        and (len(x.shape), axis % 4, x.dtype, gamma.dtype) == (4, 3, tf.float32, tf.float32)
        and np.shape(gamma) == np.shape(beta) == x.shape[3:]
        and isinstance(epsilon, float)
    )
    if not applies:
        return NotImplemented
    y, mean, unbiased_variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=epsilon
    )
    count = tf.cast(tf.size(x) // x.shape[-1], tf.float32)
    return y, tf.stop_gradient(mean), tf.stop_gradient(unbiased_variance * (count - 1) / count)
