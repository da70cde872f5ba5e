"""Make sense of bare arrays: which axis is which, what the values mean, and what the labels are."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfraw import memory
from tfraw.data import splitting
from tfraw.data.dataset import Examples, Preprocessing, Request, Source
from tfraw.errors import TfrawError

_SMALLEST_SIDE = 8  # a shorter flat row is a row of features
_FORMS = "(inputs, labels), a tf.data.Dataset of such pairs, or a dict of either by split"


def from_python(data: Any, request: Request) -> Source:
    """`(x, y)` or a `tf.data.Dataset`; a dict of them by split; or Keras's `(train, test)`."""
    if _is_pair(data) and all(isinstance(part, tuple) and _is_pair(part) for part in data):
        data = {"train": data[0], "test": data[1]}
    elif not isinstance(data, Mapping):
        data = {"train": data}
    parts = {splitting.split_named(str(name)): part for name, part in data.items()}
    if "train" not in parts or None in parts:
        raise TfrawError(
            f"`dataset` has the keys {list(data)}; expected train, and any of validation and test"
        )
    splits = {}
    for name, part in parts.items():
        if "tensorflow" in sys.modules and isinstance(part, sys.modules["tensorflow"].data.Dataset):
            from tfraw.data.readers.tf_data import drain

            part = drain(part, request)
        if not _is_pair(part):
            raise TfrawError(f"`dataset` is a {type(part).__name__}; expected {_FORMS}")
        splits[str(name)] = Examples(as_inputs(part[0]), request.task.read_labels(part[1]))
    return as_source(splits, request.like)


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def as_inputs(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple) and values and isinstance(values[0], str):
        return np.array(values, object)  # a string array would pad every text to the longest
    try:
        return np.asarray(values)
    except ValueError:
        raise TfrawError("the examples differ in shape; resize them to one") from None


def as_source(
    splits: dict[str, Examples], like: Preprocessing | None = None, may_be_pictures: bool = True
) -> Source:
    """Texts, features, or pictures with their channels last."""
    for name, split in splits.items():
        if split.inputs.ndim == 0 or len(split.inputs) != len(split.labels):
            raise TfrawError(
                f"the {name} inputs have shape {list(split.inputs.shape)}, and there are "
                f"{len(split.labels):,} labels"
            )
    inputs = [split.inputs for split in splits.values()]
    kind, arrays, notes = interpreted(inputs, like, may_be_pictures)
    pairs = zip(splits, arrays, strict=True)
    return Source(kind, {name: Examples(x, splits[name].labels) for name, x in pairs}, notes)


def interpreted(
    arrays: list[np.ndarray], like: Preprocessing | None, may_be_pictures: bool = True
) -> tuple[str, list[np.ndarray], tuple[str, ...]]:
    """The kind of data, the arrays in that kind's form, and notes. One reading serves them all."""
    first = arrays[0]
    if first.dtype.kind in "OSU" and first.ndim == 1:
        return "words", [np.array([_text(text) for text in array], object) for array in arrays], ()
    are_numbers = all(array.dtype.kind in "biuf" for array in arrays)
    are_alike = all(array.shape[1:] == first.shape[1:] for array in arrays)
    if not (are_numbers and are_alike and first.ndim <= 4):
        found = ", ".join(f"{array.dtype} {list(array.shape)}" for array in arrays)
        raise TfrawError(
            f"the inputs are {found}; expected numbers, as pictures or rows of one shape, or texts"
        )
    low = float(np.min([array.min() for array in arrays]))
    high = float(np.max([array.max() for array in arrays]))
    if not max(-low, high) < np.finfo(np.float32).max or math.isnan(low):
        raise TfrawError("the inputs hold a NaN or an infinity; remove or fill in those examples")
    if first.ndim <= 2:
        fits_pixels = (
            may_be_pictures
            and low >= 0
            and (high <= 1 or (high <= 255 and all(map(_is_whole, arrays))))
        )
        is_picture = like.kind == "pictures" if like else fits_pixels
        shape = _unflattened(first, like) if is_picture and first.ndim == 2 else None
        if shape is None:
            rows = [
                array.reshape(len(array), -1).astype(np.float32, copy=False) for array in arrays
            ]
            return "features", rows, ()
        arrays = [array.reshape(-1, *shape) for array in arrays]
    arrays, note = _as_pixels([_channels_last(array) for array in arrays], low, high)
    return "pictures", arrays, note


def _text(value: Any) -> str:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _unflattened(rows: np.ndarray, like: Preprocessing | None) -> tuple[int, ...] | None:
    """The square picture that a flat row holds, if it could hold one."""
    count = rows.shape[1]
    if like and count == math.prod(like.shape) and like.shape[0] != like.shape[1]:
        return like.shape
    if math.isqrt(count) ** 2 == count >= _SMALLEST_SIDE**2:
        return (math.isqrt(count),) * 2
    side = math.isqrt(count // 3)
    if 3 * side**2 != count or side < _SMALLEST_SIDE:
        return None
    # Colours are stored plane by plane or pixel by pixel. The right reading is the smoother one.
    sample = rows[:200].astype(np.float32)

    def roughness(shape: tuple[int, ...]) -> float:
        return float(np.abs(np.diff(_channels_last(sample.reshape(-1, *shape)), axis=1)).mean())

    return min([(side, side, 3), (3, side, side)], key=roughness)


def _channels_last(pictures: np.ndarray) -> np.ndarray:
    if pictures.ndim == 3:
        return pictures[..., None]
    is_channels_first = pictures.shape[1] <= 4 < pictures.shape[3]
    return np.moveaxis(pictures, 1, -1) if is_channels_first else pictures


def _as_pixels(
    arrays: list[np.ndarray], low: float, high: float
) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """Bytes where that loses nothing; otherwise floats, on the scale that the model sees."""
    if arrays[0].dtype == np.uint8 and 1 < high <= 255:
        return [array.astype(np.uint8, copy=False) for array in arrays], ()
    memory.require_for_data(
        4 * sum(array.size for array in arrays), "scaling these pictures", "set `max_examples`"
    )
    if low < 0 or high > 65535:
        note = f"pixels run from {low:g} to {high:g}, and are used as they are"
        return [array.astype(np.float32, copy=False) for array in arrays], (note,)
    white = 1 if high <= 1.001 else 255 if high <= 255.5 else 65535
    note = f"pixels are read as running from 0 to {white}"
    as_bytes = [array * np.float32(255 / white) for array in arrays]
    if all(map(_is_whole, as_bytes)):
        return [np.rint(array).astype(np.uint8) for array in as_bytes], (note,)
    return [(array / 255).astype(np.float32, copy=False) for array in as_bytes], (note,)


def _is_whole(array: np.ndarray) -> bool:
    if array.dtype.kind != "f":
        return True
    parts = np.array_split(array, 1 + array.size // 2**22)  # so that no large copy is made
    return all(np.abs(part - np.rint(part)).max(initial=0) < 0.02 for part in parts)
