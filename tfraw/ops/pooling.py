"""Shrink an image by summing up windows of it."""

import math

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.ops import layout
from tfraw.ops.declaration import op
from tfraw.ops.padding import Padding, as_tensorflow, pair
from tfraw.ops.shapes import without_padding


@op
def max_pool(
    x: tf.Tensor,
    size: int | tuple[int, int] = 2,
    strides: int | tuple[int, int] | None = None,
    padding: Padding = "SAME",
    data_format: str = "NHWC",
) -> tf.Tensor:
    """The largest value of each window. By default the windows do not overlap.

    y[n, i, j, c] = max over u, v of x[n, i * stride + u, j * stride + v, c]
    """
    x = layout.channels_last(x, data_format)
    if not isinstance(padding, str):
        x, padding = _padded(x, padding, size, fill=-math.inf), "VALID"
    return layout.restore(tf.nn.max_pool(x, size, strides or size, padding), data_format)


@op
def average_pool(
    x: tf.Tensor,
    size: int | tuple[int, int] = 2,
    strides: int | tuple[int, int] | None = None,
    padding: Padding = "SAME",
    data_format: str = "NHWC",
) -> tf.Tensor:
    """The mean of each window. Padding does not count towards it.

    y[n, i, j, c] = mean over u, v of x[n, i * stride + u, j * stride + v, c]
    """
    x = layout.channels_last(x, data_format)
    if isinstance(padding, str):
        return layout.restore(tf.nn.avg_pool(x, size, strides or size, padding), data_format)
    with_zeros, share_inside = (
        tf.nn.avg_pool(_padded(each, padding, size, fill=0), size, strides or size, "VALID")
        for each in (x, tf.ones_like(x[:1, :, :, :1]))
    )
    return layout.restore(with_zeros / share_inside, data_format)


@op
def global_average_pool(
    x: tf.Tensor, lengths: tf.Tensor | None = None, data_format: str = "NHWC"
) -> tf.Tensor:
    """The mean of each channel over a whole image, or over a sequence up to its length.

    y[n, c] = mean over i, j of x[n, i, j, c]
    """
    if len(x.shape) != 3:
        return tf.reduce_mean(layout.channels_last(x, data_format), axis=[1, 2])
    if lengths is None:
        return tf.reduce_mean(x, axis=1)
    steps = tf.cast(tf.maximum(lengths, 1), x.dtype)  # an empty sequence gives zeros
    return tf.reduce_sum(without_padding(x, lengths), axis=1) / steps[:, None]


def _padded(x: tf.Tensor, padding: Padding, size: int | tuple[int, int], fill: float) -> tf.Tensor:
    pixels = as_tensorflow(padding)
    if any(max(sides) >= taps for sides, taps in zip(pixels[1:3], pair(size), strict=True)):
        raise TfrawError(
            f"with padding {padding}, a window of {size} could hold no pixel; pad less"
        )
    return tf.pad(x, pixels, constant_values=tf.constant(fill, x.dtype))
