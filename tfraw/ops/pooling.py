"""Shrink an image by summing up windows of it."""

import tensorflow as tf

from tfraw.ops import layout
from tfraw.ops.declaration import op
from tfraw.ops.shapes import without_padding


@op
def max_pool(
    x: tf.Tensor,
    size: int | tuple[int, int] = 2,
    strides: int | tuple[int, int] | None = None,
    padding: str = "SAME",
    data_format: str = "NHWC",
) -> tf.Tensor:
    """The largest value of each window. By default the windows do not overlap.

    y[n, i, j, c] = max over u, v of x[n, i * stride + u, j * stride + v, c]
    """
    y = tf.nn.max_pool(layout.channels_last(x, data_format), size, strides or size, padding)
    return layout.restore(y, data_format)


@op
def average_pool(
    x: tf.Tensor,
    size: int | tuple[int, int] = 2,
    strides: int | tuple[int, int] | None = None,
    padding: str = "SAME",
    data_format: str = "NHWC",
) -> tf.Tensor:
    """The mean of each window. Padding does not count towards it.

    y[n, i, j, c] = mean over u, v of x[n, i * stride + u, j * stride + v, c]
    """
    y = tf.nn.avg_pool(layout.channels_last(x, data_format), size, strides or size, padding)
    return layout.restore(y, data_format)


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
