"""Two-dimensional convolution."""

import tensorflow as tf

from tfraw.ops import layout
from tfraw.ops.declaration import op


@op
def conv2d(
    x: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor | None = None,
    strides: int | tuple[int, int] = 1,
    padding: str = "SAME",
    dilations: int | tuple[int, int] = 1,
    data_format: str = "NHWC",
) -> tf.Tensor:
    """Slide a [height, width, channels, filters] kernel over images. It is not flipped.

        y[n, i, j, f] = bias[f] + sum over u, v, c of
            x[n, i * stride + u * dilation, j * stride + v * dilation, c] * kernel[u, v, c, f]

    SAME pads with zeros until the output is ceil(size / stride); VALID does not pad. The default
    here is SAME, as in the assignment, while `layers.Conv2D` and `--layers` have Keras's VALID.
    """
    x = layout.channels_last(x, data_format)
    y = tf.nn.conv2d(x, _spread(tf.cast(kernel, x.dtype), dilations), strides, padding)
    if bias is not None:
        y += tf.cast(bias, x.dtype)
    return layout.restore(y, data_format)


def _spread(kernel: tf.Tensor, dilations: int | tuple[int, int]) -> tf.Tensor:
    """Put zeros between the taps. TensorFlow's own dilation has no gradient on most CPU kernels."""
    down, across = (dilations, dilations) if isinstance(dilations, int) else dilations
    if down == across == 1:
        return kernel
    rows, columns, *depth = kernel.shape
    gaps = [[0, 0], [0, down - 1], [0, 0], [0, across - 1], [0, 0], [0, 0]]
    spread = tf.reshape(tf.pad(kernel[:, None, :, None], gaps), [rows * down, -1, *depth])
    return spread[: (rows - 1) * down + 1, : (columns - 1) * across + 1]
