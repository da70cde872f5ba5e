"""Choose the next token from a language model's logits."""

from typing import Any, NamedTuple

import tensorflow as tf


class Sampling(NamedTuple):
    temperature: Any  # divides the logits, so a lower one favours the likeliest tokens
    top_k: int | None = None  # only this many of the likeliest may be drawn
    top_p: float | None = None  # and of those, the fewest that hold this share (Holtzman, 2019)


def drawn(logits: tf.Tensor, sampling: Sampling, uniform: tf.Tensor) -> tf.Tensor:
    """Lay the probabilities end to end, and take the token on which `uniform` falls."""
    ids = tf.range(size := logits.shape[0])
    if sampling.top_k or sampling.top_p:
        logits, ids = tf.math.top_k(logits, min(sampling.top_k or size, size))  # likeliest first
    ends = tf.cumsum(tf.exp((logits - tf.reduce_max(logits)) / sampling.temperature))
    total = ends[-1]
    if sampling.top_p:
        total = tf.reduce_min(tf.where(ends >= sampling.top_p * total, ends, total))
    return tf.gather(ids, tf.reduce_sum(tf.cast(ends[:-1] <= uniform * total, tf.int32)))
