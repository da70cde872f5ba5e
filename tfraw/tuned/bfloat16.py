"""Products of bfloat16 numbers, on a processor that has no kernels for them.

Such hardware multiplies bfloat16 operands and sums in float32. So rounding the operands, using the
float32 kernels and rounding the result computes the same, and TensorFlow's own fallback is more
than ten times slower.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.tuned import processor
from tfraw.tuned.registry import trick


@trick(
    "bfloat16 products use the float32 kernels",
    ops.dense,
    ops.conv2d,
    # oneDNN's bfloat16 kernels need AVX-512.
    when=lambda x, *_: x.dtype == tf.bfloat16 and not processor.has_avx512(),
)
def float32_kernels(
    product: Callable[..., tf.Tensor], x: tf.Tensor, kernel: tf.Tensor, bias: Any, *options: Any
) -> tf.Tensor:
    operands = (
        None if operand is None else tf.cast(tf.cast(operand, tf.bfloat16), tf.float32)
        for operand in (x, kernel, bias)
    )
    return tf.cast(product(*operands, *options), tf.bfloat16)
