"""A network built from a `layers` text: each layer feeds the next."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError, listed
from tfraw.layers import Attention, Conv2D, Dense, Residual, Sequential
from tfraw.layers.recurrent import Recurrent
from tfraw.models.layer_specs import IMAGE, LAYER_TYPES, SEQUENCE, VECTOR, Input
from tfraw.models.parsing import LayerSpec, parse, pointing_at
from tfraw.ops.recurrent import State

type Shape = tuple[int, ...]  # of one example: the batch axis is left out

_AXES = {
    VECTOR: "[samples, features]",
    SEQUENCE: "[samples, time steps, features]",
    IMAGE: "[samples, height, width, channels]",
}


class Stack(Sequential):
    """`Stack((28, 28, 1), 10, layers="conv32x3,relu,pool2")`; a layer is an attribute: `.conv1`.

    For text, `vocabulary` is the number of token ids, and id 0 pads the end of a sequence.
    `classes` is the number of outputs, or their shape, (time, classes), for some at each position.
    """

    def __init__(
        self,
        input_shape: Shape,
        classes: int | Shape,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        *,
        layers: str,
        vocabulary: int = 0,
    ) -> None:
        *time, units = classes if isinstance(classes, tuple) else (classes,)
        specs = _ending_in(parse(layers), "time_distributed" if time else "dense", units)
        builder = _Builder(tuple(input_shape), seed, dtype, vocabulary)
        for index, spec in enumerate(specs):
            try:
                _check_text(spec, builder.shape, bool(vocabulary), index == 0, bool(time))
                builder.add(spec, later=specs[index + 1 :])
            except TfrawError as error:
                problem = f"{error}. The shapes so far: {' -> '.join(builder.history)}"
                raise pointing_at(index, [spec.text for spec in specs], problem) from None
        _, output = builder.layers.popitem()
        super().__init__(**builder.layers, output=output)
        self.is_padded = bool(vocabulary) and not time

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        if self.is_padded:
            lengths = tf.reduce_sum(tf.cast(x != 0, tf.int32), axis=1)
        return super().__call__(x, training, key, lengths)

    @property
    def is_stateful(self) -> bool:
        """Whether `advance` can go on from its states alone, without the tokens before."""
        return not any(isinstance(layer, Residual | Attention) for layer in self.submodules)

    def advance(self, x: tf.Tensor, states: Mapping[str, State]) -> tuple[tf.Tensor, Any]:
        """The logits, and each recurrent layer's state by name, going on from earlier `states`."""
        new_states = {}
        for name in self.names:
            if isinstance(layer := getattr(self, name), Recurrent):
                x, new_states[name] = layer.advance(x, None, states.get(name))
            else:
                x = layer(x)
        return x, new_states


class _Builder:
    """Builds each layer for the shape that the one before it gives."""

    def __init__(self, shape: Shape, seed: int, dtype: tf.DType, vocabulary: int) -> None:
        self.shape, self.seed, self.dtype, self.vocabulary = shape, seed, dtype, vocabulary
        self.layers: dict[str, Any] = {}  # by name, inside the innermost open residual
        self.residuals: list[tuple[str, Shape, dict[str, Any]]] = []  # name, input, layers around
        self.counts: Counter[str] = Counter()
        self.history = [f"input {list(shape)}"]

    def add(self, spec: LayerSpec, later: list[LayerSpec]) -> None:
        for _ in range(spec.opens):
            self.residuals.append((self._new_name("residual"), self.shape, self.layers))
            self.layers = {}
        arguments = dict(spec.arguments)
        if "sequences" in arguments:  # a recurrent layer keeps every position if something needs it
            takes = (LAYER_TYPES[each.kind].takes for each in later)
            is_needed = any(SEQUENCE in ranks and VECTOR not in ranks for ranks in takes)
            arguments["sequences"] |= is_needed or bool(self.residuals)
        self._add_layer(spec.kind, arguments)
        for _ in range(spec.closes):
            name, start, around = self.residuals.pop()
            shortcut = None if start == self.shape else self._projection(start)
            self.layers = {**around, name: Residual(**self.layers, shortcut=shortcut)}

    def _projection(self, start: Shape) -> Any:
        """From a residual's input to its output: a dense layer, or a strided 1x1 convolution."""
        self.counts["kernels"] += 1
        key, widths = ops.Key(self.seed).fold(self.counts["kernels"]), (start[-1], self.shape[-1])
        if start[:-1] == self.shape[:-1]:
            return Dense(*widths, key, use_bias=False, dtype=self.dtype)
        for stride in range(2, 1 + start[0]) if len(start) == IMAGE else ():
            if tuple(math.ceil(side / stride) for side in start[:-1]) == self.shape[:-1]:
                return Conv2D(*widths, 1, key, strides=stride, use_bias=False, dtype=self.dtype)
        raise TfrawError(
            f"a residual adds its input, {list(start)}, to its output, {list(self.shape)}; the "
            "layers inside may change only the features, or shrink an image by a stride, as a "
            "convolution does with :same"
        )

    def _add_layer(self, kind: str, arguments: dict[str, Any]) -> None:
        layer_type = LAYER_TYPES[kind]
        if layer_type.reshaped_by and len(self.shape) > max(layer_type.takes):
            self._add_layer(layer_type.reshaped_by, {})
        if len(self.shape) not in layer_type.takes:
            expected = " or ".join(_AXES[rank] for rank in layer_type.takes)
            raise TfrawError(f"{kind} needs {expected}, and gets [samples, {listed(self.shape)}]")
        # Only layers with kernels are counted, so adding dropout leaves the starting weights alone.
        key = ops.Key(self.seed).fold(self.counts["kernels"] + 1)
        layer = layer_type.build(Input(self.shape, self.dtype, key, self.vocabulary), **arguments)
        self.counts["kernels"] += any(len(v.shape) > 1 for v in getattr(layer, "variables", ()))
        self.layers[name := self._new_name(kind)] = layer
        shape = _output_shape(layer, self.shape, tf.int32 if kind == "embedding" else self.dtype)
        if shape != self.shape:
            self.history.append(f"{name} {list(shape)}")
        self.shape = shape

    def _new_name(self, kind: str) -> str:
        self.counts[kind] += 1
        return f"{kind}{self.counts[kind]}"


def _output_shape(layer: Any, shape: Shape, dtype: tf.DType) -> Shape:
    """Call the layer on a dummy example."""
    if isinstance(layer, Recurrent):  # which would loop over every position
        return (shape[0], layer.units) if layer.return_sequences else (layer.units,)
    return tuple(layer(tf.zeros([1, *shape], dtype)).shape[1:])


def _ending_in(specs: list[LayerSpec], kind: str, units: int) -> list[LayerSpec]:
    """The specs with the layer to the outputs last. The text names it only to give it options."""
    *hidden, output = specs if specs[-1].kind == "output" else [*specs, *parse("output")]
    return [*hidden, replace(output, kind=kind, arguments={**output.arguments, "units": units})]


def _check_text(
    spec: LayerSpec, shape: Shape, is_text: bool, is_first: bool, predicts_tokens: bool
) -> None:
    """Token ids need an embedding, and no layer may see padding, or a token that it predicts."""
    name = spec.kind
    if predicts_tokens and spec.arguments.get("causal") is False:
        raise TfrawError(f"{name} would see the very character that it must predict; add :causal")
    if is_text and is_first and name != "embedding":
        raise TfrawError("the data is text, so the first layer must be one like embedding64")
    if name == "embedding" and not (is_text and is_first):
        raise TfrawError("embedding looks up tokens, so it comes first and needs text as data")
    if predicts_tokens and LAYER_TYPES[name].removes_positions:
        raise TfrawError(
            f"{name} would remove the time axis, and every position needs a prediction; for a "
            "dense layer at each position use one like time_distributed64"
        )
    if is_text and len(shape) == SEQUENCE and LAYER_TYPES[name].mixes_positions:
        raise TfrawError(
            f"{name} would mix a text with its padding; first reduce {_AXES[SEQUENCE]} to a "
            "vector with lstm, rnn or global_pool"
        )
