"""Attention (Vaswani and others, 2017), and the positions that it cannot see by itself."""

import math
from typing import Any

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.ops.declaration import op
from tfraw.ops.shapes import require_sequence, sizes, without_padding


@op
def attention(
    queries: tf.Tensor,
    keys: tf.Tensor,
    values: tf.Tensor,
    heads: int = 1,
    causal: bool = False,
    lengths: tf.Tensor | None = None,
    key_heads: int | None = None,
) -> tf.Tensor:
    """Each position takes a mean of the values, weighted by how well their keys match its query.

        weights[t, s] = softmax over s of queries[t] . keys[s] / sqrt(features / heads)
        y[t] = sum_s weights[t, s] * values[s], for each head's share of the features

    All are [batch, time, features]. With `causal`, position t sees no later one; with `lengths`,
    none sees padding. One that can see nothing gives zeros. With fewer `key_heads`, each head of
    keys and values serves a group of neighbouring query heads (Ainslie and others, 2023).
    """
    if lengths is not None:  # even a NaN there must not reach a gradient
        keys, values = without_padding(keys, lengths), without_padding(values, lengths)
    if heads % (key_heads := key_heads or heads):
        raise TfrawError(f"{heads} heads do not split into {key_heads} equal groups")
    q = tf.transpose(_by_head(queries, heads), [0, 2, 1, 3])  # [batch, heads, t, features / heads]
    k, v = (tf.transpose(_by_head(x, key_heads), [0, 2, 1, 3]) for x in (keys, values))
    scores = _per_group(q / math.sqrt(q.shape[-1]), k, transpose_b=True)  # [batch, heads, t, s]
    t, s = tf.range(sizes(queries)[1])[:, None], tf.range(sizes(keys)[1])
    mask = tf.cast(s > t, scores.dtype) if causal else 0
    if lengths is not None:
        mask += tf.cast(s >= tf.cast(lengths, tf.int32)[:, None, None, None], scores.dtype)
    # Minus infinity would give a NaN where all are masked. There, this gives the mean of zeros.
    weights = tf.nn.softmax(scores - 1e30 * mask, name="weights")
    y = tf.transpose(_per_group(weights, v), [0, 2, 1, 3])  # [batch, t, heads, features / heads]
    return tf.reshape(y, [*sizes(queries)[:2], heads * v.shape[-1]])


@op
def rotary(x: tf.Tensor, heads: int = 1, start: Any = 0, base: float = 10_000) -> tf.Tensor:
    """Rotate pairs of features by angles that grow with the position (Su and others, 2021).

        angle = (start + t) / base^(i / half), for pair i: features i and i + half of each head
        a, b = x[t, i], x[t, i + half]
        y[t, i], y[t, i + half] = a cos - b sin, a sin + b cos

    The product of a rotated query and a rotated key depends only on how far apart they are.
    """
    a, b = tf.split(_by_head(x, heads, multiple=2), 2, axis=-1)  # [batch, time, heads, half]
    rates = tf.constant([base ** (-i / a.shape[-1]) for i in range(a.shape[-1])], tf.float64)
    angles = tf.cast(start + tf.range(sizes(x)[1]), tf.float64)[:, None, None] * rates
    cos, sin = tf.cast(tf.cos(angles), x.dtype), tf.cast(tf.sin(angles), x.dtype)
    return tf.reshape(tf.concat([a * cos - b * sin, a * sin + b * cos], axis=-1), sizes(x))


def _per_group(a: tf.Tensor, b: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """a @ b for each head of a. Those that share a head of b are stacked, so b is not copied."""
    (batch, heads, rows, columns), groups = sizes(a), b.shape[1]
    if heads == groups:
        return tf.matmul(a, b, transpose_b=transpose_b)
    stacked = tf.reshape(a, [batch, groups, heads // groups * rows, columns])
    product = tf.matmul(stacked, b, transpose_b=transpose_b)
    return tf.reshape(product, [batch, heads, rows, sizes(product)[3]])


def _by_head(x: tf.Tensor, heads: int, multiple: int = 1) -> tf.Tensor:
    """[batch, time, features] -> [batch, time, heads, features / heads]."""
    require_sequence(x, "attention")
    if x.shape[-1] % (heads * multiple):
        raise TfrawError(
            f"{heads} heads need a multiple of {heads * multiple} features, not {x.shape[-1]}"
        )
    return tf.reshape(x, [*sizes(x)[:2], heads, x.shape[-1] // heads])
