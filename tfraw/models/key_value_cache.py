"""What attention has computed of the text so far, so that a new token costs only itself."""

from typing import NamedTuple

import tensorflow as tf

from tfraw import ops


class KeyValueCache(NamedTuple):
    """The last `window` tokens of one text. A new token takes the place of the oldest.

    Their order does not matter, since each key already holds its position when it is kept.
    """

    keys: tf.Tensor  # [1, window, features]
    values: tf.Tensor
    position: tf.Tensor  # of the next token

    @classmethod
    def empty(cls, window: int, features: int) -> KeyValueCache:
        zeros = tf.zeros([1, window, features])
        return cls(zeros, zeros, tf.constant(0))

    def extended(self, keys: tf.Tensor, values: tf.Tensor) -> KeyValueCache:
        """With more tokens, [1, count, features]."""
        count, window = keys.shape[1], self.keys.shape[1]
        rows = (self.position + tf.range(count)) % window
        places = tf.pad(rows[None, :, None], [[0, 0], [0, 0], [1, 0]])  # each is [0, row]
        return KeyValueCache(
            tf.tensor_scatter_nd_update(self.keys, places, keys),
            tf.tensor_scatter_nd_update(self.values, places, values),
            self.position + count,
        )


def causal_attention(
    q: tf.Tensor,
    k: tf.Tensor,
    v: tf.Tensor,
    cache: KeyValueCache | None,
    heads: int,
    key_heads: int | None = None,
) -> tuple[tf.Tensor, KeyValueCache | None]:
    """Attend to the text so far. A cache takes a whole prompt first, and then single tokens."""
    cache = cache and cache.extended(k, v)
    if cache is None or q.shape[1] > 1:
        return ops.attention(q, k, v, heads, causal=True, key_heads=key_heads), cache
    kept = cache.position[None]
    return ops.attention(q, cache.keys, cache.values, heads, False, kept, key_heads), cache
