"""Randomness as a pure function of a key, so that a run repeats and resumes bit for bit."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.ops.declaration import op
from tfraw.ops.shapes import sizes


class Key(NamedTuple):
    """Everything that a random draw depends on. The same key always gives the same numbers."""

    seed: int
    step: int | tf.Tensor = 0
    first_example: int = 0  # where this replica's share starts in the global batch

    def fold(self, index: int) -> Key:
        """An unrelated key, for the layer or purpose that `index` numbers."""
        return self._replace(
            seed=int(np.random.SeedSequence([self.seed, index]).generate_state(1)[0])
        )

    @property
    def pair(self) -> tf.Tensor:
        """The key as the `seed` that TensorFlow's `tf.random.stateless_*` functions take."""
        return tf.stack([tf.constant(self.seed, tf.int64), tf.cast(self.step, tf.int64)])


@op
def noise(shape: list[int | tf.Tensor], key: Key) -> tf.Tensor:
    """Uniform numbers in [0, 1), each a hash of its own place in the global batch.

        a = scramble(scramble(seed) + step)
        y[place] = scramble(scramble(place + a) xor scramble(a xor seed)) / 2^32

    `tf.random.stateless_uniform` draws other numbers under XLA than outside it, cannot start at a
    replica's first example, and is several times slower.
    """
    first = tf.cast(key.first_example * math.prod(shape[1:]), tf.uint32)
    places = tf.cast(tf.reshape(tf.range(math.prod(shape)), shape), tf.uint32)
    seed = tf.constant(key.seed, tf.uint32)
    stream = _scramble(_scramble(seed) + tf.cast(key.step, tf.uint32))
    bits = _scramble(_scramble(places + (first + stream)) ^ _scramble(stream ^ seed))
    top_24_bits = tf.cast(tf.bitwise.right_shift(bits, 8), tf.int32)  # all that a float32 holds
    return tf.cast(top_24_bits, tf.float32) / 2**24


@op
def normal(shape: list[int | tf.Tensor], key: Key) -> tf.Tensor:
    """Gaussian numbers, of mean 0 and variance 1, each from two uniform ones (Box and Muller).

    u, v = noise
    y = sqrt(-2 log(1 - u)) * cos(2 pi v)
    """
    u, v = tf.unstack(noise([*shape, 2], key), axis=-1)
    return tf.sqrt(-2 * tf.math.log(1 - u)) * tf.cos(2 * math.pi * v)


def _scramble(bits: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser: every input bit flips about half of the output bits."""
    bits = (bits ^ tf.bitwise.right_shift(bits, 16)) * 0x85EBCA6B
    bits = (bits ^ tf.bitwise.right_shift(bits, 13)) * 0xC2B2AE35
    return bits ^ tf.bitwise.right_shift(bits, 16)


@op
def dropout(x: tf.Tensor, rate: float, key: Key) -> tf.Tensor:
    """Zero a random share of the values, and scale up the rest so that the mean is unchanged.

    y = x / (1 - rate) where noise >= rate, else 0
    """
    if not 0 <= rate < 1:
        raise TfrawError(f"the dropout rate is {rate}; expected at least 0 and less than 1")
    return x * mask(sizes(x), rate, key, x.dtype)


@op
def mask(shape: list[int | tf.Tensor], rate: float, key: Key, dtype: tf.DType) -> tf.Tensor:
    """What dropout multiplies by: 0 for a dropped value, 1 / (1 - rate) for a kept one."""
    return tf.cast(noise(shape, key) >= rate, dtype) / (1 - rate)
