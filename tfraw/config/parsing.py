"""Read a `layers` text such as `conv32x3:same,batch_norm,relu,pool2,dense128,relu`.

A word is a kind, then its numbers, then any options, each after a colon. `residual(...)` may stand
around any words.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tfraw.config.words import KINDS
from tfraw.errors import TfrawError, unknown

INITIALIZERS = ("glorot_uniform", "he_normal", "truncated_normal", "orthogonal", "zeros")
MOST_WORDS, _DEEPEST = 1000, 20
_BRACKETS = re.compile(r"(?is)((?:residual\s*\(\s*)*)(.*?)([\s)]*)")


# The last layer is a dense one, whose number of units the task decides.
_WRITTEN = {**KINDS, "output": replace(KINDS["dense"], example="output", numbers=())}


@dataclass(frozen=True)
class Word:
    """One layer as written. `arguments` holds its numbers and all of its options, by name."""

    kind: str
    arguments: Mapping[str, Any]
    text: str
    opens: int = 0  # how many residuals start just before it
    closes: int = 0  # and how many end just after it


def parse(layers: str) -> list[Word]:
    """The words of a stack, or an error that points at the first wrong one."""
    texts = [text.strip() for text in layers.split(",")]
    if len(texts) > MOST_WORDS:
        raise TfrawError(f"`layers` has {len(texts):,} words; the most is {MOST_WORDS:,}")
    words, depth = [], 0
    for place, text in enumerate(texts):
        try:
            before, inner, after = _BRACKETS.fullmatch(text).groups()  # type: ignore[union-attr]
            opens, closes = before.count("("), after.count(")")
            word = replace(
                _read_word(inner or "residual" * bool(opens)), text=text, opens=opens, closes=closes
            )
            is_last = place == len(texts) - 1
            if word.kind == "output" and (not is_last or depth + opens):
                raise TfrawError("output is the dense layer to the classes, so it must come last")
            if (depth := depth + opens - closes) < 0 or (is_last and depth):
                raise TfrawError(f"a {'(' if depth < 0 else ')'} is missing")
            if depth + closes > _DEEPEST:
                raise TfrawError(f"residuals nest at most {_DEEPEST} deep")
        except TfrawError as error:
            raise pointing_at(place, texts, str(error)) from None
        words.append(word)
    return words


def pointing_at(place: int, texts: list[str], problem: str) -> TfrawError:
    """An error that underlines one word of a stack."""
    indent = sum(len(text) + 1 for text in texts[:place])
    underline = " " * indent + "^" * max(1, len(texts[place]))
    return TfrawError(f"in `layers`, {problem}\n  {','.join(texts)}\n  {underline}")


def _read_word(text: str) -> Word:
    if not text:
        raise TfrawError("a word is missing; remove the extra comma")
    head, *options = (part.strip() for part in text.lower().split(":"))
    name, digits = re.fullmatch(r"([a-z_]*)(.*)", head, re.DOTALL).groups()  # type: ignore[union-attr]
    if name == "softmax":
        raise TfrawError(
            "the loss applies softmax, and the dense layer to the classes is added; drop it"
        )
    if name == "residual":
        raise TfrawError("residual goes around other words, as in residual(dense64,relu)")
    if name not in _WRITTEN:
        raise unknown("layer", name or head, _WRITTEN)
    kind = _WRITTEN[name]
    numbers = digits.split("x") if digits else []
    if len(numbers) != len(kind.numbers):
        needs = " and ".join(kind.numbers) or "no number"
        raise TfrawError(f"{name} takes {needs}, as in {kind.example}")
    arguments = dict(kind.options)
    for key, number in zip(kind.numbers, numbers, strict=True):
        arguments[key] = _read_value(key, number)
    for option in options:
        key, _, value = (f"padding={option}" if option in ("same", "valid") else option).partition(
            "="
        )
        if not kind.options:
            raise TfrawError(f"{name} takes no options")
        if key not in kind.options:
            raise unknown(f"{name} option", key, kind.options)
        arguments[key] = _read_value(key, value)
    return Word(name, arguments, text)


_Reader = tuple[Callable[[str], Any], Callable[[Any], bool], str]  # convert, allow, expected
_COUNT: _Reader = (int, lambda n: 1 <= n <= 2e9, "a whole number from 1 to 2,000,000,000")
_FRACTION: _Reader = (float, lambda x: 0 <= x < 1, "a number from 0 up to, but not including, 1")
_SWITCH: _Reader = (
    {"": True, "true": True, "false": False}.get,
    lambda switch: switch is not None,
    "true or false",
)
_READERS: dict[str, _Reader] = {
    **dict.fromkeys(("units", "filters", "size", "stride", "dilation", "heads"), _COUNT),
    **dict.fromkeys(("rate", "momentum"), _FRACTION),
    **dict.fromkeys(("center", "scale", "sequences", "causal"), _SWITCH),
    "epsilon": (float, lambda x: 0 < x < math.inf, "a number above 0"),
    "bias": (float, math.isfinite, "a number"),
    "padding": (str.upper, lambda name: name in ("SAME", "VALID"), "same or valid"),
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
