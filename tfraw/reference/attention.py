"""Attention, and rotary positions."""

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats


@in_floats
def attention(
    queries: Array,
    keys: Array,
    values: Array,
    heads: int = 1,
    causal: bool = False,
    lengths: Array | None = None,
    key_heads: int | None = None,
) -> Result:
    group = heads // (key_heads or heads)  # of query heads, which share their keys and values
    q = queries.reshape(*queries.shape[:2], heads, -1)
    k, v = (x.reshape(*x.shape[:2], heads // group, -1).repeat(group, 2) for x in (keys, values))
    scale = 1 / np.sqrt(q.shape[-1])
    scores = scale * np.einsum("nthd,nshd->nhts", q, k)
    t, s = np.ogrid[: q.shape[1], : k.shape[1]]
    is_seen = (s <= t) | (not causal)
    if lengths is not None:
        is_seen = is_seen & (s < lengths[:, None, None, None])
    largest = np.where(is_seen, scores, -np.inf).max(-1, keepdims=True)
    powers = np.exp(np.where(is_seen, scores - largest, -np.inf))
    weights = powers / np.maximum(powers.sum(-1, keepdims=True), 1)  # under 1 only if none is seen

    def summed_over_groups(d: Array) -> Array:
        return d.reshape(*d.shape[:2], -1, group, d.shape[-1]).sum(3).reshape(*d.shape[:2], -1)

    def backward(dy: Array) -> Gradients:
        dy = dy.reshape(*dy.shape[:2], heads, -1)
        d_weights = np.einsum("nthd,nshd->nhts", dy, v)
        d_scores = scale * weights * (d_weights - (d_weights * weights).sum(-1, keepdims=True))
        return {
            "queries": np.einsum("nhts,nshd->nthd", d_scores, k).reshape(queries.shape),
            "keys": summed_over_groups(np.einsum("nhts,nthd->nshd", d_scores, q)),
            "values": summed_over_groups(np.einsum("nhts,nthd->nshd", weights, dy)),
        }

    return np.einsum("nhts,nshd->nthd", weights, v).reshape(*q.shape[:2], -1), backward


@in_floats
def rotary(x: Array, heads: int = 1, start: int = 0, base: float = 10_000) -> Result:
    half = x.shape[-1] // heads // 2
    angles = (start + np.arange(x.shape[1]))[:, None, None] / base ** (np.arange(half) / half)

    def rotated(values: Array, angles: Array) -> Array:
        a, b = np.split(values.reshape(*x.shape[:2], heads, -1), 2, axis=-1)
        pairs = (a + 1j * b) * np.exp(1j * angles)
        return np.concatenate([pairs.real, pairs.imag], axis=-1).reshape(x.shape)

    return rotated(x, angles), lambda dy: {"x": rotated(dy, -angles)}  # the gradient rotates back
