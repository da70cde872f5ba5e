"""Read a `layers` text such as `conv32x3:same,batch_norm,relu,pool2,dense128,relu`.

A layer spec is a kind, then its numbers, then any options, each after a colon. `residual(...)` may
stand around any specs.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tfraw.errors import TfrawError, unknown
from tfraw.models.layer_specs import LAYER_TYPES

INITIALIZERS = ("glorot_uniform", "he_normal", "truncated_normal", "orthogonal", "zeros")
MOST_LAYERS, _DEEPEST = 1000, 20
_BRACKETS = re.compile(r"(?is)((?:residual\s*\(\s*)*)(.*?)([\s)]*)")


# The last layer is a dense one, whose number of units the task decides.
_WRITTEN = {**LAYER_TYPES, "output": replace(LAYER_TYPES["dense"], example="output")}


@dataclass(frozen=True)
class LayerSpec:
    """One layer as written. `arguments` holds its numbers and all of its options, by name."""

    kind: str
    arguments: Mapping[str, Any]
    text: str
    opens: int = 0  # how many residuals start just before it
    closes: int = 0  # and how many end just after it


def parse(layers: str) -> list[LayerSpec]:
    """The specs of a stack, or an error that points at the first wrong one."""
    texts = [text.strip() for text in layers.split(",")]
    if len(texts) > MOST_LAYERS:
        raise TfrawError(f"`layers` has {len(texts):,} layers; the most is {MOST_LAYERS:,}")
    specs, depth = [], 0
    for index, text in enumerate(texts):
        try:
            before, inner, after = _BRACKETS.fullmatch(text).groups()  # type: ignore[union-attr]
            opens, closes = before.count("("), after.count(")")
            spec = replace(
                _read_spec(inner or "residual" * bool(opens)), text=text, opens=opens, closes=closes
            )
            is_last = index == len(texts) - 1
            if spec.kind == "output" and (not is_last or depth + opens):
                raise TfrawError("output is the dense layer to the classes, so it must come last")
            if (depth := depth + opens - closes) < 0 or (is_last and depth):
                raise TfrawError(f"a {'(' if depth < 0 else ')'} is missing")
            if depth + closes > _DEEPEST:
                raise TfrawError(f"residuals nest at most {_DEEPEST} deep")
        except TfrawError as error:
            raise pointing_at(index, texts, str(error)) from None
        specs.append(spec)
    return specs


def pointing_at(index: int, texts: list[str], problem: str) -> TfrawError:
    """An error that underlines one spec of a stack."""
    indent = sum(len(text) + 1 for text in texts[:index])
    underline = " " * indent + "^" * max(1, len(texts[index]))
    return TfrawError(f"in `layers`, {problem}\n  {','.join(texts)}\n  {underline}")


def _read_spec(text: str) -> LayerSpec:
    if not text:
        raise TfrawError("a layer is missing; remove the extra comma")
    head, *options = (part.strip() for part in text.lower().split(":"))
    name, digits = re.fullmatch(r"([a-z_]*)(.*)", head, re.DOTALL).groups()  # type: ignore[union-attr]
    if name == "softmax":
        raise TfrawError(
            "the loss applies softmax, and the dense layer to the classes is added; drop it"
        )
    if name == "residual":
        raise TfrawError("residual goes around other layers, as in residual(dense64,relu)")
    if name not in _WRITTEN:
        raise unknown("layer", name or head, _WRITTEN)
    layer_type = _WRITTEN[name]
    numbers = digits.split("x") if digits else []
    expected = [] if name == "output" else layer_type.numbers
    if len(numbers) != len(expected):
        needs = " and ".join(expected) or "no number"
        raise TfrawError(f"{name} takes {needs}, as in {layer_type.example}")
    arguments = layer_type.options
    for key, number in zip(expected, numbers, strict=True):
        arguments[key] = _read_value(key, number)
    for option in options:
        key, _, value = (f"padding={option}" if option in ("same", "valid") else option).partition(
            "="
        )
        if not layer_type.options:
            raise TfrawError(f"{name} takes no options")
        if key not in layer_type.options:
            raise unknown(f"{name} option", key, layer_type.options)
        arguments[key] = _read_value(key, value)
    return LayerSpec(name, arguments, text)


_Reader = tuple[Callable[[str], Any], Callable[[Any], bool], str]  # convert, allow, expected
_COUNT: _Reader = (int, lambda n: 1 <= n <= 2e9, "a whole number from 1 to 2,000,000,000")
_FRACTION: _Reader = (float, lambda x: 0 <= x < 1, "a number from 0 up to, but not including, 1")
_SWITCH: _Reader = (
    {"": True, "true": True, "false": False}.get,
    lambda switch: switch is not None,
    "true or false",
)
_READERS: dict[str, _Reader] = {
    **dict.fromkeys(
        ("units", "filters", "size", "stride", "dilation", "heads", "key_heads", "groups"), _COUNT
    ),
    **dict.fromkeys(("rate", "momentum"), _FRACTION),
    **dict.fromkeys(("center", "scale", "sequences", "causal", "approximate", "rotary"), _SWITCH),
    **dict.fromkeys(
        ("epsilon", "deviation"), (float, lambda x: 0 < x < math.inf, "a number above 0")
    ),
    "bias": (
        lambda text: None if text == "none" else float(text),
        lambda bias: bias is None or math.isfinite(bias),
        "a number, or none",
    ),
    "padding": (
        lambda text: int(text) if text.isdecimal() else text.upper(),
        lambda padding: padding in ("SAME", "VALID") or padding in range(1000),
        "same, valid or a number of pixels",
    ),
    "init": (str, lambda name: name in INITIALIZERS, f"one of {', '.join(INITIALIZERS)}"),
}


def _read_value(key: str, text: str) -> Any:
    convert, allows, expected = _READERS[key]
    mistake = TfrawError(f"{key} is {text!r}; expected {expected}")
    try:
        value = convert(text)
    except ValueError:
        raise mistake from None
    if not allows(value):
        raise mistake
    return value
