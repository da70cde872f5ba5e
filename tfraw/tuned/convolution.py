"""With AVX2, oneDNN can take a hundred times longer over one picture than over two."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf


def doubled_picture(
    conv2d: Callable[..., tf.Tensor], x: tf.Tensor, kernel: tf.Tensor, bias: Any, *window: Any
) -> tf.Tensor:
    if x.shape[:1] != (1,) or len(np.shape(bias)) > 3:
        return NotImplemented
    return conv2d(tf.concat([x, x], axis=0), kernel, bias, *window)[:1]
