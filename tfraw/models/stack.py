"""A network built from a `layers` text: each layer feeds the next."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfraw import layers as nn
from tfraw import ops
from tfraw.config.plan import Planned, plan
from tfraw.layers import initializers
from tfraw.layers.recurrent import Recurrent
from tfraw.ops.recurrent import State


class Stack(tf.Module):
    """`Stack((28, 28, 1), 10, layers="conv32x3,relu,pool2")`; a layer is an attribute: `.conv1`.

    For text, `vocabulary` is the number of token ids, and id 0 pads the end of a sequence. With
    `every_step` there are logits for each time step.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        *,
        layers: str,
        vocabulary: int = 0,
        every_step: bool = False,
    ) -> None:
        super().__init__()
        self.is_padded = bool(vocabulary) and not every_step
        planned = plan(layers, input_shape, classes, vocabulary, every_step)
        self.names = tuple(layer.name for layer in planned)
        # Only layers with kernels are counted, so adding dropout leaves the starting weights alone.
        kernels = 0
        for layer in planned:
            kernels += layer.parameters > 0 and layer.kind != "batch_norm"
            setattr(self, layer.name, _build(layer, ops.Key(seed).fold(kernels), dtype))

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        logits, _ = self.advance(x, {}, training, key)
        return logits

    def advance(
        self,
        x: tf.Tensor,
        states: Mapping[str, State],
        training: bool = False,
        key: ops.Key | None = None,
    ) -> tuple[tf.Tensor, dict[str, State]]:
        """The logits, and each recurrent layer's state by name, going on from earlier `states`."""
        lengths = tf.reduce_sum(tf.cast(x != 0, tf.int32), axis=1) if self.is_padded else None
        new_states = {}
        for index, name in enumerate(self.names):
            layer = getattr(self, name)
            with tf.name_scope(name):
                if isinstance(layer, Recurrent):
                    x, new_states[name] = layer.advance(x, lengths, states.get(name))
                else:
                    own_key = None if key is None else key.fold(index)
                    x = nn.call(layer, x, training=training, key=own_key, lengths=lengths)
        return x, new_states


def _build(layer: Planned, key: ops.Key, dtype: tf.DType) -> tf.Module:
    given, features = layer.arguments, layer.input_shape[-1]
    weights: dict[str, Any] = {"key": key, "dtype": dtype}
    if "init" in given:
        weights["initializer"] = getattr(initializers, given["init"])
        weights["bias_initializer"] = initializers.constant(given["bias"])
    window: dict[str, Any] = {"strides": given.get("stride"), "padding": given.get("padding")}
    match layer.kind:
        case "dense":
            return nn.Dense(features, given["units"], **weights)
        case "time_distributed":
            return nn.TimeDistributed(nn.Dense(features, given["units"], **weights))
        case "conv":
            window["dilations"] = given["dilation"]
            return nn.Conv2D(features, given["filters"], given["size"], **window, **weights)
        case "embedding":
            return nn.Embedding(given["vocabulary"], given["units"], **weights)
        case "lstm" | "rnn":
            kind = nn.LSTM if layer.kind == "lstm" else nn.RNN
            return kind(features, given["units"], return_sequences=given["sequences"], **weights)
        case "batch_norm":
            return nn.BatchNorm(features, **given, **weights)
        case "dropout":
            return nn.Dropout(given["rate"])
        case "pool" | "avg_pool":
            pool = ops.max_pool if layer.kind == "pool" else ops.average_pool
            return nn.Lambda(pool, size=given["size"], **window)
        case "global_pool":
            return nn.Lambda(ops.global_average_pool)
        case "rows":  # a picture becomes a sequence of its rows
            return nn.Lambda(lambda x: tf.reshape(x, [-1, *layer.output_shape]))
    return nn.Lambda(getattr(ops, layer.kind))
