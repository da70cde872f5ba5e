"""A network built from a `layers` text: each layer feeds the next."""

import itertools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfraw import layers as layer_classes
from tfraw import ops, tuned
from tfraw.config import plan
from tfraw.config.words import KINDS
from tfraw.layers import Residual, Sequential, initializers
from tfraw.layers.recurrent import Recurrent
from tfraw.ops.recurrent import State


class Stack(Sequential):
    """`Stack((28, 28, 1), 10, layers="conv32x3,relu,pool2")`; a layer is an attribute: `.conv1`.

    For text, `vocabulary` is the number of token ids, and id 0 pads the end of a sequence.
    `classes` is the number of outputs, or their shape, (time, classes), for some at each step.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int | tuple[int, ...],
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        *,
        layers: str,
        vocabulary: int = 0,
    ) -> None:
        planned = plan.plan(layers, input_shape, classes, vocabulary)
        # Only layers with kernels are counted, so adding dropout leaves the starting weights alone.
        built, kernels = [], 0
        for layer in planned:
            kernels += layer.parameters > 0 and not layer.kind.endswith("_norm")
            path = (*layer.inside, layer.name)
            built.append((path, _build(layer, ops.Key(seed).fold(kernels), dtype)))
        super().__init__(**_nested(built))
        self.is_padded = bool(vocabulary) and len(planned[-1].output_shape) == 1
        self.pool_first = tuple(
            dict.fromkeys((*e.inside, e.name)[0] for e in plan.pool_first(planned))
        )
        # Whether `advance` can go on from its states alone, without the steps before.
        self.is_stateful = not any(each.inside or each.kind == "attention" for each in planned)

    def order(self) -> tuple[str, ...]:
        if not tuned.is_on("pool_first") or self.pool_first == self.names:
            return self.names
        tf.no_op(name="pool_first")  # so that the graph shows the rewrite
        return self.pool_first

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        if self.is_padded:
            lengths = tf.reduce_sum(tf.cast(x != 0, tf.int32), axis=1)
        return super().__call__(x, training, key, lengths)

    def advance(self, x: tf.Tensor, states: Mapping[str, State]) -> tuple[tf.Tensor, Any]:
        """The logits, and each recurrent layer's state by name, going on from earlier `states`."""
        new_states = {}
        for name in self.names:
            if isinstance(layer := getattr(self, name), Recurrent):
                x, new_states[name] = layer.advance(x, None, states.get(name))
            else:
                x = layer(x)
        return x, new_states


def _nested(built: list[tuple[tuple[str, ...], Any]]) -> dict[str, Any]:
    """Layers by name, from their paths: those that share a residual go into one."""
    layers = {}
    for name, group in itertools.groupby(built, lambda pair: pair[0][0]):
        inner = [(path[1:], layer) for path, layer in group]
        layers[name] = Residual(**_nested(inner)) if inner[0][0] else inner[0][1]
    return layers


def _build(layer: plan.Planned, key: ops.Key, dtype: tf.DType) -> Any:
    weights: dict[str, Any] = {"key": key, "dtype": dtype}
    if "init" in layer.arguments:
        weights["initializer"] = getattr(initializers, layer.arguments["init"])
        weights["bias_initializer"] = initializers.constant(layer.arguments["bias"])
    word = plan.view(layer.arguments, layer.input_shape)
    vars(word).update(layers=layer_classes, ops=ops, weights=weights)
    return KINDS[layer.kind].build(word)
