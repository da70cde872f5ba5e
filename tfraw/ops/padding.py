"""How far a window may reach past the edge of an image."""

from typing import Any

import numpy as np

from tfraw.errors import TfrawError

# SAME, VALID, the pixels on every side, or ((top, bottom), (left, right)).
type Padding = str | int | tuple[tuple[int, int], tuple[int, int]]


def as_tensorflow(padding: Padding) -> Any:
    """A name as it is, or the pixels before and after each of an image batch's four axes."""
    if isinstance(padding, str):
        return padding
    pixels = np.array(padding, object)
    is_whole = all(isinstance(n, int | np.integer) and n >= 0 for n in pixels.flat)
    if pixels.shape not in ((), (2, 2)) or not is_whole:
        raise TfrawError(
            f"the padding is {padding!r}; expected SAME, VALID, a number of pixels from 0, or "
            "((top, bottom), (left, right))"
        )
    return [[0, 0], *np.broadcast_to(pixels, [2, 2]).astype(int).tolist(), [0, 0]]


def pair(value: int | tuple[int, int]) -> tuple[int, int]:
    """For the height and for the width."""
    down, across = np.broadcast_to(value, 2).tolist()
    return down, across
