"""The gradient of a wide dense layer on a small batch, without transposing its kernel.

There, rearranging the kernel costs about as much as multiplying by it.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.tuned.gradients import with_gradient
from tfraw.tuned.precision import widened

_LARGE = 500_000  # weights in a kernel


@widened
def dense(
    plain: Callable[..., tf.Tensor], x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
) -> tf.Tensor:
    inputs, units = kernel.shape
    is_few_rows = len(x.shape) == 2 and x.shape[0] is not None and 8 * x.shape[0] < units
    if not (tuned.runs_kernels() and is_few_rows and inputs * units >= _LARGE):
        return plain(x, kernel, bias)

    def forward(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def backward(dy: tf.Tensor) -> tuple[tf.Tensor, ...]:
            # dy @ kernel^T, as (kernel @ dy^T)^T: only the small matrices are transposed.
            dx = tf.transpose(tf.matmul(kernel, dy, transpose_b=True))
            return dx, tf.matmul(x, dy, transpose_a=True), tf.reduce_sum(dy, 0)

        return plain(x, kernel, bias), backward

    return with_gradient(forward, x, tf.cast(kernel, x.dtype), tf.cast(bias, x.dtype))
