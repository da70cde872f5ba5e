"""Dropout and noise, which have no variables, and are the reason for `training` and `key`."""

from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.layers.layer import Layer
from tfraw.ops.shapes import sizes


class Dropout(Layer):
    """Drops a share of its input while training, and does nothing otherwise."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.dropout(x, self.rate, _required(key)) if training else x


class GaussianNoise(Layer):
    """Adds noise of this standard deviation while training, and does nothing otherwise."""

    def __init__(self, deviation: float) -> None:
        super().__init__()
        self.deviation = deviation

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        if not training:
            return x
        return x + self.deviation * tf.cast(ops.normal(sizes(x), _required(key)), x.dtype)


def _required(key: ops.Key | None) -> ops.Key:
    if key is None:
        raise TfrawError("a random layer needs a key while training: pass key=ops.Key(seed, step)")
    return key
