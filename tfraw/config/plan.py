"""Work out every layer's shape and size from the words, so a bad stack is refused unbuilt."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from tfraw import memory
from tfraw.config.parsing import Word, parse, pointing_at
from tfraw.config.words import KINDS, PICTURE, SEQUENCE, VECTOR, WEIGHTS, Shape
from tfraw.errors import TfrawError, listed

_AXES = {
    VECTOR: "[samples, features]",
    SEQUENCE: "[samples, time steps, features]",
    PICTURE: "[samples, height, width, channels]",
}
_NEVER_DECREASING = ("relu", "leaky_relu", "sigmoid", "tanh")


@dataclass(frozen=True)
class Planned:
    """A layer with everything known that it takes to build it."""

    name: str
    kind: str
    arguments: Mapping[str, Any]
    input_shape: Shape
    output_shape: Shape
    parameters: int
    inside: tuple[str, ...] = ()  # the residuals around it, the outermost first

    @property
    def multiplications(self) -> int:
        """For one example, about: each weight is used once at each pixel or time step."""
        places = self.input_shape[:1] if KINDS[self.kind].gates else self.output_shape[:-1]
        return 0 if self.kind == "embedding" else self.parameters * math.prod(places)


def plan(
    layers: str, input_shape: Shape, outputs: int | Shape, vocabulary: int = 0
) -> list[Planned]:
    """The layers of a stack, with the reshaping and the final dense layer that it leaves unsaid.

    `outputs` is their number, or their shape: (time, classes) for a prediction at each step.
    `vocabulary` is the number of token ids when the input is text.
    """
    *time, units = outputs if isinstance(outputs, tuple) else (outputs,)
    words = parse(layers)
    last = words.pop() if words[-1].kind == "output" else Word("output", WEIGHTS, "output")
    kind = "time_distributed" if time else "dense"
    words.append(Word(kind, {**last.arguments, "units": units}, last.text))
    planned: list[Planned] = []
    residuals: dict[str, Shape] = {}  # that are open, each with the shape that it must give back
    numbers = itertools.count(1)
    for place, word in enumerate(words):
        try:
            shape = planned[-1].output_shape if planned else tuple(input_shape)
            residuals |= {f"residual{next(numbers)}": shape for _ in range(word.opens)}
            _check_text(word, shape, bool(vocabulary), place == 0, bool(time))
            arguments = _settled(word, words[place + 1 :], vocabulary, bool(residuals))
            _append(planned, word.kind, arguments, shape, tuple(residuals))
            for _ in range(word.closes):
                if (start := residuals.popitem()[1]) != planned[-1].output_shape:
                    raise TfrawError(
                        f"a residual adds its input, {list(start)}, to its output, "
                        f"{list(planned[-1].output_shape)}; the words inside must keep the "
                        "shape, as a convolution does with :same"
                    )
        except TfrawError as error:
            problem = f"{error}. The shapes so far: {_shapes(input_shape, planned)}"
            raise pointing_at(place, [word.text for word in words], problem) from None
    return [*planned[:-1], replace(planned[-1], name="output")]


def pool_first(layers: list[Planned]) -> list[Planned]:
    """The rewrite of that name: the same function, with its activations on fewer values.

    max(f(a), f(b)) = f(max(a, b)) holds for any f that never decreases.
    """
    layers = list(layers)
    for place, (first, second) in enumerate(itertools.pairwise(list(layers))):
        is_outside = not (first.inside or second.inside)
        if is_outside and first.kind in _NEVER_DECREASING and second.kind == "pool":
            layers[place : place + 2] = second, first
    return layers


def view(arguments: Mapping[str, Any], shape: Shape) -> SimpleNamespace:
    """A word as the rules in `KINDS` see it."""
    return SimpleNamespace(**arguments, arguments=arguments, shape=shape, features=shape[-1])


def bytes_to_train(layers: list[Planned], batch_size: int) -> int:
    """Four for a weight, its gradient, two slots and a copy; for an activation and its gradient."""
    return sum(4 * (5 * each.parameters + 2 * batch_size * _activations(each)) for each in layers)


def require_memory(layers: list[Planned], batch_size: int) -> None:
    """Refuse a stack whose weights and activations cannot fit."""
    parameters = sum(layer.parameters for layer in layers)
    memory.require(
        bytes_to_train(layers, batch_size),
        f"this network ({_shapes(layers[0].input_shape, layers)}), with {parameters:,} "
        f"parameters and batches of {batch_size:,},",
        "make its layers narrower, pool before the first dense layer, or lower `batch_size`",
    )


def _activations(layer: Planned) -> int:
    if gates := KINDS[layer.kind].gates:  # those of every time step are kept for the gradient
        return int(layer.input_shape[0] * layer.arguments["units"] * (gates + 2))
    weights = layer.arguments.get("heads", 0) * layer.input_shape[0] ** 2  # of attention
    return int(math.prod(layer.output_shape) + 2 * weights)


def _shapes(input_shape: Shape, layers: list[Planned]) -> str:
    changed = [layer for layer in layers if layer.output_shape != layer.input_shape]
    steps = [f"{layer.name} {list(layer.output_shape)}" for layer in changed]
    return " -> ".join([f"input {list(input_shape)}", *steps])


def _settled(word: Word, later: list[Word], vocabulary: int, is_inside: bool) -> dict[str, Any]:
    """A word's arguments, with those that it leaves to the stack."""
    arguments = dict(word.arguments)
    if "sequences" in arguments:
        takers = (KINDS[each.kind].takes for each in later)
        arguments["sequences"] |= is_inside or any(
            SEQUENCE in takes and VECTOR not in takes for takes in takers
        )
    if "stride" in arguments:
        arguments["stride"] = arguments["stride"] or arguments["size"]
    return {**arguments, "vocabulary": vocabulary} if word.kind == "embedding" else arguments


def _append(
    planned: list[Planned],
    name: str,
    arguments: dict[str, Any],
    shape: Shape,
    inside: tuple[str, ...],
) -> None:
    kind = KINDS[name]
    if kind.reshaped_by and len(shape) > max(kind.takes):
        _append(planned, kind.reshaped_by, {}, shape, inside)
        shape = planned[-1].output_shape
    if len(shape) not in kind.takes:
        expected = " or ".join(_AXES[rank] for rank in kind.takes)
        raise TfrawError(f"{name} needs {expected}, and gets [samples, {listed(shape)}]")
    number, word = 1 + sum(layer.kind == name for layer in planned), view(arguments, shape)
    sizes = kind.shape(word), kind.parameters(word)
    planned.append(Planned(f"{name}{number}", name, arguments, shape, *sizes, inside))


def _check_text(word: Word, shape: Shape, is_text: bool, is_first: bool, per_step: bool) -> None:
    """Token ids need an embedding, and padding must never reach a layer that would see it."""
    name = word.kind
    if per_step and word.arguments.get("causal") is False:
        raise TfrawError(f"{name} would see the very character that it must predict; add :causal")
    if is_text and is_first and name != "embedding":
        raise TfrawError("the data is text, so the first layer must be one like embedding64")
    if name == "embedding" and not (is_text and is_first):
        raise TfrawError("embedding looks up tokens, so it comes first and needs text as data")
    if per_step and KINDS[name].removes_steps:
        raise TfrawError(
            f"{name} would remove the time axis, and every step needs a prediction; for a "
            "dense layer at each step use one like time_distributed64"
        )
    if is_text and len(shape) == SEQUENCE and KINDS[name].mixes_steps:
        raise TfrawError(
            f"{name} would mix a text with its padding; first reduce {_AXES[SEQUENCE]} to a "
            "vector with lstm, rnn or global_pool"
        )
