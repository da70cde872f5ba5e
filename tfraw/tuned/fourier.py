"""Both gradients of a convolution through a real Fourier transform, with far fewer products.

Along one axis, a convolution and its two gradients all come from the same sum,

    sum of dy[i] * kernel[u] * x[j] over the i, u, j with i + u - padding - j = 0.

For a period n longer than any such difference, the condition is the mean over frequencies f of
cos(a + b + c), where a, b and c are 2 pi f / n times i, u - padding and -j. And

    cos(a + b + c) = 4/3 * sum over t in (0, 2 pi / 3, 4 pi / 3) of cos(a + t) cos(b + t) cos(c + t)

splits it into a factor for each tensor. So each tensor is multiplied by a fixed matrix of cosines
along its height and its width, and what is left is one small matrix product for each pair of
waves: 23 x 23 of them for a 5 x 5 kernel on 14 x 14 pixels, in place of 70 x 70.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.tuned import processor
from tfraw.tuned.gradients import with_gradient
from tfraw.tuned.registry import trick


class _Waves(NamedTuple):
    """The cosine matrices of one axis, each [waves, size of that tensor]."""

    x: np.ndarray
    kernel: np.ndarray
    y: np.ndarray


def _applies(x: tf.Tensor, kernel: tf.Tensor, _bias: Any, *window: Any) -> bool:
    return (
        window in ((1, "SAME", 1, "NHWC"), (1, "VALID", 1, "NHWC"))  # no stride, and no dilation
        and x.dtype in (tf.float32, tf.float64)
        and len(x.shape) == len(kernel.shape) == 4
        and None not in (*x.shape, *kernel.shape)
        and x.shape[3] == kernel.shape[2]  # or else the channels are in groups
        and pays(x.shape, kernel.shape, window[1])
    )


def _example(draw: Any, _x: Any, _kernel: Any, bias: Any, *window: Any) -> tuple[Any, ...]:
    return draw(2, 5, 4, 2), draw(3, 2, 2, 3), None if bias is None else draw(3), *window


@trick(
    "a convolution's gradients go through a Fourier transform",
    ops.conv2d,
    when=_applies,
    example=_example,
)
def fourier_gradients(
    conv2d: Callable[..., tf.Tensor],
    x: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor | None,
    *window: Any,
) -> tf.Tensor:
    _, padding, _, _ = window
    rows, columns = (_waves(x.shape[1 + axis], kernel.shape[axis], padding) for axis in (0, 1))

    def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        def backward(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Each transform waits until it is needed. Left alone, TensorFlow would start those of x
            # and the kernel during the forward pass, and they would be out of the cache by now.
            # In waves, x is [waves, waves, batch, channels], and dy and the kernel are alike.
            dy_waves = _transform(rows.y, columns.y, tf.transpose(dy, [1, 2, 0, 3]))
            with tf.control_dependencies([dy_waves]):
                kernel_waves = _transform(rows.kernel, columns.kernel, kernel)
            dx_waves = tf.matmul(dy_waves, kernel_waves, transpose_b=True)
            dx = tf.transpose(_transform(rows.x.T, columns.x.T, dx_waves), [2, 0, 1, 3])
            with tf.control_dependencies([dx]):
                x_waves = _transform(rows.x, columns.x, tf.transpose(x, [1, 2, 0, 3]))
            dkernel_waves = tf.matmul(x_waves, dy_waves, transpose_a=True)
            return dx, _transform(rows.kernel.T, columns.kernel.T, dkernel_waves)

        return conv2d(x, kernel, None, *window), backward

    y = with_gradient(convolve, x, tf.cast(kernel, x.dtype))
    return y if bias is None else y + tf.cast(bias, x.dtype)


def pays(x_shape: tf.TensorShape, kernel_shape: tf.TensorShape, padding: str) -> bool:
    """Whether the transforms cost less than the products that they save."""
    batch, *sides, channels = x_shape
    *spans, _, filters = kernel_shape
    trimmed = [span - 1 if padding == "VALID" else 0 for span in spans]
    outputs = [side - trim for side, trim in zip(sides, trimmed, strict=True)]
    if min(outputs) < 1 or max(sides) > 64:
        return False
    waves = math.prod(len(_waves(*axis, padding).x) for axis in zip(sides, spans, strict=True))
    direct = 2 * batch * math.prod(outputs) * math.prod(spans) * channels * filters
    products = 2 * batch * waves * channels * filters
    transformed_values = waves * (batch * (2 * channels + filters) + 2 * channels * filters)
    # A transformed value is written and read again, which takes as long as this many products.
    traffic = 200 if processor.has_avx512() else 50
    return bool(products + traffic * transformed_values < 0.9 * direct)


def _waves(size: int, span: int, padding: str) -> _Waves:
    before, outputs = ((span - 1) // 2, size) if padding == "SAME" else (0, size - span + 1)
    period = max(size + before, outputs + span - 1 - before)
    waves = []  # frequency, phase, weight
    for frequency in range(period // 2 + 1):
        if 2 * frequency % period == 0:  # these cosines are all +1 or -1, and split as they are
            waves.append((frequency, 0.0, 1.0))
        else:  # the frequency also stands for its negative, hence 2 * 4/3
            waves += [(frequency, 2 * math.pi * r / 3, 8 / 3) for r in range(3)]
    frequencies, phases, weights = np.array(waves).T[:, :, None]

    def cosines(places: np.ndarray) -> np.ndarray:
        return np.cos(2 * np.pi * frequencies * places / period + phases)

    return _Waves(
        x=cosines(-np.arange(size)),
        kernel=cosines(np.arange(span) - before) * weights / period,
        y=cosines(np.arange(outputs)),
    )


def _transform(rows: np.ndarray, columns: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    """Multiply the first axis of a four-axis tensor by `rows`, and the second by `columns`."""
    height, width, *rest = x.shape
    y = tf.constant(rows[None], x.dtype) @ tf.reshape(x, [1, height, -1])
    y = tf.constant(columns[None], x.dtype) @ tf.reshape(y, [len(rows), width, -1])
    return tf.reshape(y, [len(rows), len(columns), *rest])
