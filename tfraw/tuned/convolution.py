"""Hand a convolution to oneDNN in the shapes that it is fast at."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import tuned
from tfraw.tuned import filler, fourier
from tfraw.tuned.precision import widened


@widened
def conv2d(
    plain: Callable[..., tf.Tensor],
    x: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor | None,
    **window: Any,
) -> tf.Tensor:
    if not tuned.runs_kernels() or len(x.shape) != 4:
        return plain(x, kernel, bias, **window)
    if x.shape[0] == 1:
        # For a lone picture oneDNN can fall back on code that is a hundred times slower.
        return plain(tf.concat([x, x], axis=0), kernel, bias, **window)[:1]
    *_, channels, filters = kernel.shape
    is_usual = window["data_format"] == "NHWC" and x.shape[3] == channels
    if tuned.may_reorder() and is_usual and (bias is None or np.shape(bias) == (filters,)):
        x = filler.uncut(x)
        kernel = filler.fill(filler.fill(kernel, 2, x.shape[3]), 3, filler.width(filters))
        bias = None if bias is None else filler.fill(bias, 0, filler.width(filters))
        return filler.cut(fourier.conv2d(plain, x, kernel, bias, **window), filters)
    return fourier.conv2d(plain, x, kernel, bias, **window)
