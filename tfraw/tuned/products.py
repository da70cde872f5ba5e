"""The two gradients of a wide dense layer: one after the other, and with no copy of its kernel.

Side by side, two large products fight over the cores and the cache. And on a small batch, the
ordinary product can spend as long transposing the kernel as multiplying by it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.tuned.gradients import with_gradient
from tfraw.tuned.registry import trick

_LARGE = 500_000  # weights in a kernel


def _applies(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> bool:
    is_usual = len(x.shape) == len(kernel.shape) == 2 and np.shape(bias) == kernel.shape[1:]
    return is_usual and None not in (*x.shape, *kernel.shape) and math.prod(kernel.shape) >= _LARGE


@trick(
    "a wide dense layer's two gradients take turns",
    ops.dense,
    when=_applies,
    example=lambda draw, *_: (draw(4, 5), draw(5, 3), draw(3)),
)
def gradients_in_turn(
    dense: Callable[..., tf.Tensor], x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
) -> tf.Tensor:
    def forward(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def backward(dy: tf.Tensor) -> tuple[tf.Tensor, ...]:
            dkernel = tf.matmul(x, dy, transpose_a=True)
            with tf.control_dependencies([dkernel]):  # dx goes last, as a first layer prunes it
                dx = matmul(dy, kernel, transpose_b=True)
            return dx, dkernel, tf.reduce_sum(dy, 0)

        return dense(x, kernel, bias), backward

    return with_gradient(forward, x, tf.cast(kernel, x.dtype), tf.cast(bias, x.dtype))


def matmul(a: tf.Tensor, b: tf.Tensor, **transposes: bool) -> tf.Tensor:
    """A batch of one product, because oneDNN's batched kernel is the faster with a transpose."""
    return tf.squeeze(tf.matmul(tf.expand_dims(a, 0), tf.expand_dims(b, 0), **transposes), 0)
