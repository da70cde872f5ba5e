"""Let XLA compile a chain of element-wise ops into one loop, inside an ordinary graph.

Kernel by kernel, each link of the chain would write a whole tensor for the next one to read.
"""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned

_LARGE = 20_000  # values; below this, calling the compiled code costs more than it saves


def mask(
    plain: Callable[..., tf.Tensor], shape: list[Any], rate: float, key: Any, dtype: tf.DType
) -> tf.Tensor:
    is_large = all(isinstance(size, int) for size in shape) and math.prod(shape) >= _LARGE
    if not (tuned.runs_kernels() and is_large):
        return plain(shape, rate, key, dtype)

    @tf.function(jit_compile=True, autograph=False)
    def fused_mask(step: tf.Tensor) -> tf.Tensor:
        return plain(shape, rate, key._replace(step=step), dtype)

    return fused_mask(tf.convert_to_tensor(key.step))
