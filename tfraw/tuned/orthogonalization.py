"""Muon's Newton-Schulz steps for a long matrix, taken on its small Gram matrix instead.

Each step multiplies x by a polynomial p of gram = x^T x, so the next gram is p gram p. All five
polynomials can thus be found without x, which is then multiplied only once.
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf


def gram_steps(
    _: Callable[..., tf.Tensor], x: tf.Tensor, polynomial: Sequence[float], steps: int
) -> tf.Tensor:
    rows, columns = x.shape
    if rows < 2 * columns:
        return NotImplemented
    a, b, c = polynomial
    diagonal = tf.constant(a * np.eye(columns), x.dtype)
    gram, product = tf.matmul(x, x, transpose_a=True), None
    for _step in range(steps):
        p = diagonal + b * gram + c * (gram @ gram)
        gram, product = p @ gram @ p, p if product is None else product @ p
    return x @ product
