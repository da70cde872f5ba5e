"""Layers made of other layers. Any function or module may stand for one."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.layers.layer import Layer, as_layer

Function = Callable[..., tf.Tensor]


class Sequential(Layer):
    """Each layer feeds the next. Each is an attribute: `.layer1`, or the keyword that names it."""

    def __init__(self, *layers: Function, **named: Function) -> None:
        super().__init__()
        named = {**{f"layer{n}": layer for n, layer in enumerate(layers, 1)}, **named}
        self.names = tuple(named)
        for name, layer in named.items():
            setattr(self, name, as_layer(layer))

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        for index, name in enumerate(self.names):
            with tf.name_scope(name):
                own_key = None if key is None else key.fold(index)
                x = getattr(self, name)(x, training=training, key=own_key, lengths=lengths)
        return x


class Residual(Sequential):
    """x + layers(x). The gradient flows back past the layers, as well as through them.

    If the layers change the shape, `shortcut` is a projection that takes x to the same one.
    """

    def __init__(
        self, *layers: Function, shortcut: Function | None = None, **named: Function
    ) -> None:
        super().__init__(*layers, **named)
        self.shortcut = None if shortcut is None else as_layer(shortcut)

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        y = super().__call__(x, training, key, lengths)
        if self.shortcut is not None:
            with tf.name_scope("shortcut"):
                own_key = None if key is None else key.fold(len(self.names))
                x = self.shortcut(x, training=training, key=own_key, lengths=lengths)
        if not y.shape.is_compatible_with(x.shape):  # or the sum might broadcast
            raise TfrawError(
                f"a residual adds its input, {list(x.shape)}, to its output, {list(y.shape)}; "
                "its layers must keep the shape, or a shortcut must project the input to theirs"
            )
        return x + y


class TimeDistributed(Layer):
    """One layer, with the same weights, at every position of [batch, time, ...]."""

    def __init__(self, layer: Function) -> None:
        super().__init__()
        self.layer, self.step = layer, as_layer(layer)

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        if key is not None and key.first_example:  # to the layer, each position is an example
            key = key._replace(first_example=key.first_example * x.shape[1])
        return ops.time_distributed(x, lambda x: self.step(x, training=training, key=key))
