"""Products of bfloat16 numbers, on a processor that has no kernels for them.

Such hardware multiplies bfloat16 operands and sums in float32. So rounding the operands, using the
float32 kernels and rounding the result computes the same, and TensorFlow's own fallback is more
than ten times slower.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.tuned import processor

Twin = Callable[..., tf.Tensor]


def widened(twin: Twin) -> Twin:
    """Wrap the twin of an op that takes `x`, `kernel` and `bias`."""

    @functools.wraps(twin)
    def call(plain: Twin, x: tf.Tensor, kernel: tf.Tensor, bias: Any, **options: Any) -> tf.Tensor:
        if x.dtype != tf.bfloat16 or not tuned.runs_kernels() or has_bfloat16():
            return twin(plain, x, kernel, bias, **options)
        operands = (
            None if operand is None else tf.cast(tf.cast(operand, tf.bfloat16), tf.float32)
            for operand in (x, kernel, bias)
        )
        return tf.cast(twin(plain, *operands, **options), tf.bfloat16)

    return call


def has_bfloat16() -> bool:
    """oneDNN's bfloat16 kernels need AVX-512."""
    return processor.has_avx512() or bool(tf.config.list_physical_devices("GPU"))
