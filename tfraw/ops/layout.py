"""The two orders of an image's axes. The CPU kernels take channels last, so the ops work in it."""

import tensorflow as tf

from tfraw.errors import TfrawError, unknown

_AXES = {"NHWC": "[samples, height, width, channels]", "NCHW": "[samples, channels, height, width]"}


def channels_last(x: tf.Tensor, data_format: str) -> tf.Tensor:
    """`x`, which is in `data_format`, as [batch, height, width, channels]."""
    if data_format not in _AXES:
        raise unknown("data format", data_format, _AXES)
    if len(x.shape) != 4:
        raise TfrawError(f"expected images, {_AXES[data_format]}, and got shape {list(x.shape)}")
    return x if data_format == "NHWC" else tf.transpose(x, [0, 2, 3, 1])


def restore(x: tf.Tensor, data_format: str) -> tf.Tensor:
    """`x`, which has its channels last, in `data_format`."""
    return x if data_format == "NHWC" else tf.transpose(x, [0, 3, 1, 2])
