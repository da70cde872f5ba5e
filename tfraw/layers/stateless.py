"""The layers with no variables of their own."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.layers.layer import call


class Lambda(tf.Module):
    """Any function as a layer: `Lambda(ops.max_pool, size=2)`, `Lambda(lambda x: x * x)`."""

    def __init__(self, function: Callable[..., tf.Tensor], **options: Any) -> None:
        super().__init__()
        self.function, self.options = function, options

    def __call__(self, x: tf.Tensor, **offered: Any) -> tf.Tensor:
        function = functools.partial(self.function, **self.options)
        return call(function, x, **{k: v for k, v in offered.items() if k not in self.options})


class Dropout(tf.Module):
    """Drops a share of its input while training, and does nothing otherwise."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        if not training:
            return x
        if key is None:
            raise TfrawError("dropout needs a key while training: pass key=ops.Key(seed, step)")
        return ops.dropout(x, self.rate, key)


class TimeDistributed(tf.Module):
    """One layer, with the same weights, at every step of [batch, time, ...]."""

    def __init__(self, layer: Callable[..., tf.Tensor]) -> None:
        super().__init__()
        self.layer = layer

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        if key is not None and key.first_example:  # to the layer, each step is an example
            key = key._replace(first_example=key.first_example * x.shape[1])
        return ops.time_distributed(x, lambda x: call(self.layer, x, training=training, key=key))
