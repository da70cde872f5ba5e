"""Muon's Newton-Schulz steps for a long matrix, taken on its small Gram matrix instead.

Each step multiplies x by a polynomial p of gram = x^T x, so the next gram is p gram p. All five
polynomials can thus be found without x, which is then multiplied only once.
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfraw.optimizers.rules import newton_schulz
from tfraw.tuned.registry import trick


@trick(
    "Muon iterates on a small Gram matrix",
    newton_schulz,
    when=lambda x, *_: x.shape[0] >= 2 * x.shape[1],
    example=lambda draw, _, *options: (tf.nn.l2_normalize(draw(6, 3)), *options),
    on_gpu=False,  # it squares the rounding error, and a GPU's float32 products keep only 10 bits
    under_xla=True,
)
def gram_steps(
    _: Callable[..., tf.Tensor], x: tf.Tensor, polynomial: Sequence[float], steps: int
) -> tf.Tensor:
    a, b, c = polynomial
    diagonal = tf.constant(a * np.eye(x.shape[1]), x.dtype)
    gram, product = tf.matmul(x, x, transpose_a=True), None
    for _step in range(steps):
        p = diagonal + b * gram + c * (gram @ gram)
        gram, product = p @ gram @ p, p if product is None else product @ p
    return x @ product
