"""What attention has computed of the text so far, so that a new token costs only itself."""

from typing import NamedTuple

import tensorflow as tf


class KeyValueCache(NamedTuple):
    """The last `window` tokens of one text. A new token takes the place of the oldest.

    Their order does not matter, since each key was rotated by its position before it was kept.
    """

    keys: tf.Tensor  # [1, window, features]
    values: tf.Tensor
    position: tf.Tensor  # of the next token

    @classmethod
    def empty(cls, window: int, features: int) -> KeyValueCache:
        zeros = tf.zeros([1, window, features])
        return cls(zeros, zeros, tf.constant(0))

    @property
    def lengths(self) -> tf.Tensor:
        return self.position[None]

    def with_step(self, key: tf.Tensor, value: tf.Tensor) -> KeyValueCache:
        window = self.keys.shape[1]
        is_oldest = (tf.range(window) == self.position % window)[:, None]
        keys, values = tf.where(is_oldest, key, self.keys), tf.where(is_oldest, value, self.values)
        return KeyValueCache(keys, values, self.position + 1)
