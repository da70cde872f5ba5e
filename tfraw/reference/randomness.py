"""Noise from a key, which is (seed, step, first example), and dropout."""

import math
from collections.abc import Sequence

import numpy as np

from tfraw.reference.conventions import Array, Result, in_floats, no_gradient

Key = tuple[int, int, int]


def noise(shape: Sequence[int], key: Key) -> Result:
    seed, step, first_example = (np.array([part], np.uint32) for part in key)
    places = first_example * math.prod(shape[1:]) + np.arange(math.prod(shape), dtype=np.uint32)
    stream = _scramble(_scramble(seed) + step)
    bits = _scramble(_scramble(places + stream) ^ _scramble(stream ^ seed))
    return (bits >> 8).reshape(shape) / 2**24, no_gradient


def normal(shape: Sequence[int], key: Key) -> Result:
    u, v = np.moveaxis(noise([*shape, 2], key)[0], -1, 0)
    return np.sqrt(-2 * np.log(1 - u)) * np.cos(2 * np.pi * v), no_gradient


def _scramble(bits: Array) -> Array:
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return bits


@in_floats
def dropout(x: Array, rate: float, key: Key) -> Result:
    mask = (noise(x.shape, key)[0] >= np.float32(rate)) / (1 - rate)
    return x * mask, lambda dy: {"x": dy * mask}
