"""Two-dimensional convolution, and its transpose."""

from typing import Any

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.ops import layout
from tfraw.ops.declaration import op
from tfraw.ops.padding import Padding, as_tensorflow, pair
from tfraw.ops.shapes import like, sizes


@op
def conv2d(
    x: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor | None = None,
    strides: int | tuple[int, int] = 1,
    padding: Padding = "SAME",
    dilations: int | tuple[int, int] = 1,
    data_format: str = "NHWC",
) -> tf.Tensor:
    """Slide a [height, width, channels, filters] kernel over images. It is not flipped.

        y[n, i, j, f] = bias[f] + sum over u, v, c of
            x[n, i * stride + u * dilation, j * stride + v * dilation, c] * kernel[u, v, c, f]

    SAME pads with zeros until the output is ceil(size / stride); VALID does not pad. The default
    here is SAME, as in the assignment, while `layers.Conv2D` and `--layers` have Keras's VALID.
    A kernel with fewer channels than x splits the channels and the filters into groups.
    """
    x = layout.channels_last(x, data_format)
    kernel = _spread(like(x, kernel), dilations)
    if x.shape[3] in (kernel.shape[2], None):
        y = tf.nn.conv2d(x, kernel, strides, as_tensorflow(padding))
    else:
        y = _in_groups(x, kernel, pair(strides), as_tensorflow(padding))
    if bias is not None:
        y += tf.cast(bias, x.dtype)
    return layout.restore(y, data_format)


@op
def conv2d_transpose(
    x: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor | None = None,
    strides: int | tuple[int, int] = 1,
    padding: Padding = "SAME",
    dilations: int | tuple[int, int] = 1,
    data_format: str = "NHWC",
) -> tf.Tensor:
    """Enlarge images: each pixel stamps a [height, width, filters, channels] kernel on the output.

        y[n, p, q, f] = bias[f] + sum of x[n, i, j, c] * kernel[u, v, f, c]
            over all c, and i, j, u, v with i * stride + u = p and j * stride + v = q

    It is the gradient of `conv2d` by its input, so padding is cut off the output: SAME leaves
    size * stride, and VALID all that was stamped, (size - 1) * stride + the kernel's size.
    """
    x = layout.channels_last(x, data_format)
    kernel = _spread(like(x, kernel), dilations)
    batch, *sides, _ = sizes(x)
    cuts = as_tensorflow(padding)
    for axis, stride in enumerate(pair(strides)):
        sides[axis] = sides[axis] * stride + (0 if cuts == "SAME" else kernel.shape[axis] - stride)
    named = cuts if isinstance(cuts, str) else "VALID"
    y = tf.nn.conv2d_transpose(x, kernel, [batch, *sides, kernel.shape[2]], strides, named)
    if not isinstance(cuts, str):
        y = y[tuple(slice(before, -after or None) for before, after in cuts)]
    if bias is not None:
        y += tf.cast(bias, x.dtype)
    return layout.restore(y, data_format)


def _in_groups(
    x: tf.Tensor, kernel: tf.Tensor, strides: tuple[int, int], padding: Any
) -> tf.Tensor:
    """Each group of filters sees only its own group of channels."""
    (*window, width, filters), channels = kernel.shape, x.shape[3]
    if channels % width or filters % (groups := channels // width):
        raise TfrawError(
            f"the images have {channels} channels, and the kernel, {list(kernel.shape)}, takes "
            f"{width}; expected as many, or equal groups of the channels and of the filters"
        )
    if width == 1 and strides[0] == strides[1]:  # depthwise: a group for each channel
        kernel = tf.reshape(kernel, [*window, channels, -1])
        if not isinstance(padding, str):  # its own explicit padding crashes the graph optimizer
            x, padding = tf.pad(x, padding), "VALID"
        return tf.nn.depthwise_conv2d(x, kernel, [1, *strides, 1], padding)
    # TensorFlow's own groups have no gradient on a CPU.
    pairs = zip(tf.split(x, groups, axis=3), tf.split(kernel, groups, axis=3), strict=True)
    return tf.concat([tf.nn.conv2d(*group, strides, padding) for group in pairs], axis=3)


def _spread(kernel: tf.Tensor, dilations: int | tuple[int, int]) -> tf.Tensor:
    """Put zeros between the taps. TensorFlow's own dilation has no gradient on most CPU kernels."""
    down, across = pair(dilations)
    if down == across == 1:
        return kernel
    rows, columns, *depth = kernel.shape
    gaps = [[0, 0], [0, down - 1], [0, 0], [0, across - 1], [0, 0], [0, 0]]
    spread = tf.reshape(tf.pad(kernel[:, None, :, None], gaps), [rows * down, -1, *depth])
    return spread[: (rows - 1) * down + 1, : (columns - 1) * across + 1]
