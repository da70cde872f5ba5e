"""Work out every layer's shape and size from the words, so a bad stack is refused unbuilt."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfraw import memory
from tfraw.config.words import KINDS, Word, parse, pointing_at
from tfraw.errors import TfrawError

Shape = tuple[int, ...]  # of one example: the batch axis is left out
RECURRENT = {"lstm": 4, "rnn": 1}  # the number of gates
_PICTURE = "[samples, height, width, channels]"
_SEQUENCE = "[samples, time steps, features]"


@dataclass(frozen=True)
class Planned:
    """A layer with everything known that it takes to build it."""

    name: str
    kind: str
    arguments: Mapping[str, Any]
    input_shape: Shape
    output_shape: Shape
    parameters: int


def plan(
    layers: str, input_shape: Shape, classes: int, vocabulary: int = 0, every_step: bool = False
) -> list[Planned]:
    """The layers of a stack, with the reshaping and the final dense layer that it leaves unsaid.

    `vocabulary` is the number of token ids when the input is text. With `every_step` the stack
    predicts a class at each time step, and otherwise one for the example.
    """
    words = parse(layers)
    if words[-1].kind != "output":
        words.append(Word("output", KINDS["output"].options, "output"))
    planner = _Planner(tuple(input_shape), classes, vocabulary, every_step)
    for place, word in enumerate(words):
        try:
            planner.add(word, later={later.kind for later in words[place + 1 :]})
        except TfrawError as error:
            problem = f"{error}. The shapes so far: {_shapes(input_shape, planner.layers)}"
            raise pointing_at(place, [word.text for word in words], problem) from None
    return planner.layers


def require_memory(layers: list[Planned], batch_size: int) -> None:
    """Refuse a stack whose weights and activations cannot fit."""
    parameters = sum(layer.parameters for layer in layers)
    activations = sum(_activations(layer) for layer in layers)
    # Four bytes for a weight, its gradient, two slots and a copy; an activation and its gradient.
    memory.require(
        4 * (5 * parameters + 2 * batch_size * activations),
        f"this network ({_shapes(layers[0].input_shape, layers)}), with {parameters:,} "
        f"parameters and batches of {batch_size:,},",
        "make its layers narrower, pool before the first dense layer, or lower `batch_size`",
    )


def _activations(layer: Planned) -> int:
    if layer.kind in RECURRENT:  # the gates and states of every time step are kept for the gradient
        return int(layer.input_shape[0] * layer.arguments["units"] * (RECURRENT[layer.kind] + 2))
    return math.prod(layer.output_shape)


def _shapes(input_shape: Shape, layers: list[Planned]) -> str:
    changed = [layer for layer in layers if layer.output_shape != layer.input_shape]
    steps = [f"{layer.name} {list(layer.output_shape)}" for layer in changed]
    return " -> ".join([f"input {list(input_shape)}", *steps])


class _Planner:
    """Follows the shape of an example down the stack."""

    def __init__(self, shape: Shape, classes: int, vocabulary: int, every_step: bool) -> None:
        self.shape, self.classes = shape, classes
        self.vocabulary, self.every_step = vocabulary, every_step
        self.layers: list[Planned] = []
        self._counts: Counter[str] = Counter()

    def add(self, word: Word, later: set[str]) -> None:
        kind, arguments = word.kind, dict(word.arguments)
        self._check_text(kind)
        if kind == "output":
            arguments["units"] = self.classes
            kind = "time_distributed" if self.every_step else "dense"
        if kind == "dense" and len(self.shape) > 1:
            self._append("flatten", {})
        if kind in (*RECURRENT, "time_distributed") and len(self.shape) == 3:
            self._append("rows", {})
        needs_every_step = later & {*RECURRENT, "time_distributed", "global_pool"}
        if kind in RECURRENT and (self.every_step or needs_every_step):
            arguments["sequences"] = True
        if "stride" in arguments:
            usual = 1 if kind == "conv" else arguments["size"]
            arguments["stride"] = arguments["stride"] or usual
        if kind == "embedding":
            arguments["vocabulary"] = self.vocabulary
        self._append(kind, arguments, name="output" if word.kind == "output" else None)

    def _check_text(self, kind: str) -> None:
        """Token ids need an embedding, and padding must never reach a layer that would see it."""
        needs_embedding = bool(self.vocabulary) and not self.layers
        if needs_embedding and kind != "embedding":
            raise TfrawError("the data is text, so the first layer must be one like embedding64")
        if kind == "embedding" and not needs_embedding:
            raise TfrawError("embedding looks up tokens, so it comes first and needs text as data")
        if self.every_step and kind in ("dense", "flatten", "global_pool"):
            raise TfrawError(
                f"{kind} would remove the time axis, and every step needs a prediction; for a "
                "dense layer at each step use one like time_distributed64"
            )
        mixes_steps = kind in ("dense", "flatten", "batch_norm") or (
            kind == "output" and not self.every_step
        )
        if self.vocabulary and len(self.shape) == 2 and mixes_steps:
            raise TfrawError(
                f"{kind} would mix a text with its padding; first reduce {_SEQUENCE} to a vector "
                "with lstm, rnn or global_pool"
            )

    def _append(self, kind: str, arguments: dict[str, Any], name: str | None = None) -> None:
        shape, parameters = _apply(kind, arguments, self.shape)
        self._counts[kind] += 1
        name = name or f"{kind}{self._counts[kind]}"
        self.layers.append(Planned(name, kind, arguments, self.shape, shape, parameters))
        self.shape = shape


def _apply(kind: str, arguments: dict[str, Any], shape: Shape) -> tuple[Shape, int]:
    """The output shape of a layer, and its number of trainable parameters."""
    features, units = shape[-1], arguments.get("units", 0)
    match kind:
        case "dense":
            return (units,), (features + 1) * units
        case "conv":
            filters, size = arguments["filters"], arguments["size"]
            return (*_slide(kind, arguments, shape), filters), (size**2 * features + 1) * filters
        case "pool" | "avg_pool":
            return (*_slide(kind, arguments, shape), features), 0
        case "global_pool":
            _require_rank(kind, shape, (2, 3), f"{_PICTURE} or {_SEQUENCE}")
            return (features,), 0
        case "flatten":
            return (math.prod(shape),), 0
        case "rows":
            return (shape[0], shape[1] * shape[2]), 0
        case "batch_norm":
            return shape, (arguments["center"] + arguments["scale"]) * features
        case "antirectifier":
            return (*shape[:-1], 2 * features), 0
        case "embedding":
            return (*shape, units), arguments["vocabulary"] * units
        case "time_distributed":
            _require_rank(kind, shape, (2,), _SEQUENCE)
            return (shape[0], units), (features + 1) * units
        case "lstm" | "rnn":
            _require_rank(kind, shape, (2,), f"{_SEQUENCE}, a vector of features at each step")
            parameters = (features + units + 1) * units * RECURRENT[kind]
            return ((shape[0], units) if arguments["sequences"] else (units,)), parameters
    return shape, 0


def _slide(kind: str, arguments: dict[str, Any], shape: Shape) -> Shape:
    """The height and width left after sliding a window over a picture."""
    _require_rank(kind, shape, (3,), _PICTURE)
    span = (arguments["size"] - 1) * arguments.get("dilation", 1) + 1
    trimmed = span - 1 if arguments["padding"] == "VALID" else 0
    if trimmed >= min(shape[:2]):
        raise TfrawError(
            f"a {span}x{span} window leaves less than one pixel of {shape[0]}x{shape[1]}; use a "
            "smaller window, pool less, or add :same"
        )
    return tuple(math.ceil((side - trimmed) / arguments["stride"]) for side in shape[:2])


def _require_rank(kind: str, shape: Shape, ranks: tuple[int, ...], expected: str) -> None:
    if len(shape) not in ranks:
        found = ", ".join(["samples", *map(str, shape)])
        raise TfrawError(f"{kind} needs {expected}, and gets [{found}]")
