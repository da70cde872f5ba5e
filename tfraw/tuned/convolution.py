"""With AVX2, oneDNN can take a hundred times longer over one image than over two."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.tuned.registry import trick


@trick(
    "a lone image is convolved twice, which is faster",
    ops.conv2d,
    when=lambda x, _kernel, bias, *_: x.shape[:1] == (1,) and len(np.shape(bias)) <= 3,
)
def doubled_image(
    conv2d: Callable[..., tf.Tensor], x: tf.Tensor, kernel: tf.Tensor, bias: Any, *window: Any
) -> tf.Tensor:
    return conv2d(tf.concat([x, x], axis=0), kernel, bias, *window)[:1]
