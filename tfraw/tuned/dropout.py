"""Kernel by kernel, each link in the chain of dropout's hash would write a whole tensor."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw.ops.randomness import mask
from tfraw.tuned import self_check
from tfraw.tuned.registry import trick

_LARGE = 20_000  # values; below this, calling the compiled code costs more than it saves


def _pays(shape: list[Any], *_: Any) -> bool:
    return all(isinstance(size, int) for size in shape) and math.prod(shape) >= _LARGE


@trick("XLA compiles dropout's mask into one loop", mask, when=_pays)
def fused_mask(
    mask: Callable[..., tf.Tensor], shape: list[Any], rate: float, key: Any, dtype: tf.DType
) -> tf.Tensor:
    def of_step(step: tf.Tensor) -> tf.Tensor:
        return mask(shape, rate, key._replace(step=step), dtype)

    return self_check.compiled(of_step, tf.convert_to_tensor(key.step))
