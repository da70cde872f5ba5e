"""Kernel by kernel, each link in the chain of dropout's hash would write a whole tensor."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_LARGE = 20_000  # values; below this, calling the compiled code costs more than it saves


def fused_mask(
    mask: Callable[..., tf.Tensor], shape: list[Any], rate: float, key: Any, dtype: tf.DType
) -> tf.Tensor:
    if not all(isinstance(size, int) for size in shape) or math.prod(shape) < _LARGE:
        return NotImplemented

    @tf.function(jit_compile=True, autograph=False)
    def compiled(step: tf.Tensor) -> tf.Tensor:
        return mask(shape, rate, key._replace(step=step), dtype)

    return compiled(tf.convert_to_tensor(key.step))
