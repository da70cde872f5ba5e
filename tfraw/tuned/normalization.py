"""Batch normalisation of images in one kernel forward and one backward, in place of a dozen."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.ops import replicas
from tfraw.tuned.registry import trick


def _applies(x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: Any, axis: int) -> bool:
    return (
        replicas.count() == 1
        and (len(x.shape), axis % 4, x.dtype, gamma.dtype) == (4, 3, tf.float32, tf.float32)
        and np.shape(gamma) == np.shape(beta) == x.shape[3:]
        and isinstance(epsilon, float)
    )


def _example(draw: Any, _x: Any, _gamma: Any, _beta: Any, *options: Any) -> tuple[Any, ...]:
    return *(tf.cast(each, tf.float32) for each in (draw(2, 3, 2, 4), draw(4), draw(4))), *options


@trick(
    "batch normalisation is one kernel each way",
    ops.batch_norm,
    when=_applies,
    example=_example,
    on_gpu=True,
)
def fused_batch_norm(
    _: Callable[..., Any], x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: Any, axis: int
) -> Any:
    y, mean, unbiased_variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=epsilon
    )
    count = tf.cast(tf.size(x) // x.shape[-1], tf.float32)
    return y, tf.stop_gradient(mean), tf.stop_gradient(unbiased_variance * (count - 1) / count)
