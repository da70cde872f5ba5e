"""Dropout, which has no variables, and is the reason for `training` and `key`."""

from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.layers.layer import Layer


class Dropout(Layer):
    """Drops a share of its input while training, and does nothing otherwise."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        if not training:
            return x
        if key is None:
            raise TfrawError("dropout needs a key while training: pass key=ops.Key(seed, step)")
        return ops.dropout(x, self.rate, key)
