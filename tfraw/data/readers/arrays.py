"""Make sense of bare arrays: what kind of examples they hold, and which axis is which."""

import functools
import math
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfraw.data import rows, splitting
from tfraw.data.dataset import Examples, Request, Source
from tfraw.data.encoders import pixels
from tfraw.data.readers import labels
from tfraw.errors import TfrawError

_SMALLEST_SIDE = 8  # of an image that nothing else marks as one
_FORMS = "(inputs, labels), a tf.data.Dataset of such pairs, a dict of either, or a DataFrame"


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
    if any(is_frame(part[0] if _is_pair(part) else part) for part in parts.values()):
        from tfraw.data.readers.tables import table

        return table.read_frames(parts, request)
    splits = {}
    for name, part in parts.items():
        if "tensorflow" in sys.modules and isinstance(part, sys.modules["tensorflow"].data.Dataset):
            from tfraw.data.readers.tf_data import drain

            part = drain(part, request)
        if not _is_pair(part):
            raise TfrawError(f"`dataset` is a {type(part).__name__}; expected {_FORMS}")
        splits[str(name)] = Examples(as_inputs(part[0]), labels.read(part[1], request))
    return as_source(splits, request)


def is_frame(value: Any) -> bool:
    """Whether it is a pandas DataFrame. tfraw does not need pandas itself."""
    return hasattr(value, "to_csv") and hasattr(value, "columns")


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def as_inputs(values: Any) -> Any:
    if isinstance(values, list | tuple) and values and isinstance(values[0], str):
        return np.array(values, object)  # a string array would pad every text to the longest
    try:
        return np.asarray(values)
    except ValueError:
        raise TfrawError("the examples differ in shape; resize them to one") from None


def as_source(splits: dict[str, Examples], request: Request, kind: str | None = None) -> Source:
    """The splits in the form of their kind of data, which the training split decides."""
    train = splits.get("train", next(iter(splits.values()))).inputs
    for name, split in splits.items():
        x = split.inputs
        if x.ndim == 0 or len(x) != len(split.labels) or x.shape[1:] != train.shape[1:]:
            raise TfrawError(
                f"the {name} inputs have shape {list(x.shape)}, and there are "
                f"{len(split.labels):,} labels; expected one for each example, all of one shape"
            )
    kind = request.kind or kind or _kind_of(train, request)
    planes = request.like.planes if request.like else None
    planes = _is_in_planes(train) if planes is None else planes
    shape = request.like.shape if request.like else None
    formed = {name: in_form(split.inputs, kind, shape, planes) for name, split in splits.items()}
    examples = {name: replace(splits[name], inputs=inputs) for name, inputs in formed.items()}
    return Source(kind, examples, planes=planes)


def in_form(x: Any, kind: str, shape: tuple[int, ...] | None, planes: bool | None) -> Any:
    """Texts, rows of features, [time, features] sequences, or images with their channels last."""
    if kind == "words" and x.dtype.kind in "OSU" and x.ndim == 1:
        return np.array(
            [t.decode("utf-8", "replace") if isinstance(t, bytes) else str(t) for t in x], object
        )
    if kind == "words" or x.dtype.kind not in "biuf" or x.ndim > 4 or not math.prod(x.shape):
        expected = (
            "texts" if kind == "words" else "numbers; give words and missing values as a DataFrame"
        )
        raise TfrawError(f"the inputs are {x.dtype} {list(x.shape)}; expected {expected}")
    if x.dtype.kind == "f":
        pixels.extremes(x)
    example = x.shape[1:]
    if kind == "features":
        example = (math.prod(example),)
    elif kind == "sequences" and shape and example == (math.prod(shape),):
        example = shape
    elif kind == "sequences":
        example = (*example, 1, 1)[:2] if len(example) < 3 else (example[0], math.prod(example[1:]))
    elif len(example) < 2:
        example = _unflattened(math.prod(example), shape, bool(planes))
    return rows.mapped(functools.partial(_reshaped, shape=example, is_image=kind == "pictures"), x)


def _reshaped(x: np.ndarray, shape: tuple[int, ...], is_image: bool) -> np.ndarray:
    x = x.reshape(len(x), *shape)
    if is_image and x.ndim == 3:
        return x[..., None]
    return np.moveaxis(x, 1, -1) if is_image and x.shape[1] <= 4 < x.shape[3] else x


def _kind_of(x: Any, request: Request) -> str:
    if x.ndim == 1:
        return "words" if x.dtype.kind in "OSU" else "features"
    if x.ndim >= 4 or x.dtype.kind not in "biuf":
        return "pictures"
    pixels.extremes(sample := rows.spread(x))
    if x.ndim == 2:
        return "pictures" if are_flat_images(sample, request) else "features"
    is_large = min(x.shape[1:]) >= _SMALLEST_SIDE
    if x.dtype == np.uint8 or request.hint == "pictures":
        return "pictures"
    if is_large and x.shape[1] == x.shape[2] and _has_pixel_values(sample, lowest=-1):
        return "pictures"
    if (
        is_large
        and request.hint != "sequences"
        and (x.shape[1] == x.shape[2] or _has_pixel_values(sample))
    ):
        raise TfrawError(
            f"examples of shape {list(x.shape[1:])} could be grey images, or [time, features]; "
            "choose with `inputs=pictures` or `inputs=sequences`"
        )
    return "sequences"


def are_flat_images(sample: np.ndarray, request: Request) -> bool:
    """Rows are images if they fill a square, and each value is like the one below it there."""
    count = sample.shape[1]
    sides = [n for c in (1, 3) if c * (n := math.isqrt(count // c)) ** 2 == count]
    if not sides or sides[0] < _SMALLEST_SIDE or request.hint == "features":
        return False
    if request.hint == "pictures":
        return True
    values = sample - sample.mean(0)  # so that only what varies counts
    lags = {sides[0], count // sides[0]}
    likeness = max(np.sum(values[:, lag:] * values[:, :-lag]) for lag in lags)
    return _has_pixel_values(sample) and bool(likeness > 0.25 * np.sum(values**2))


def _has_pixel_values(sample: np.ndarray, lowest: int = 0) -> bool:
    low, high = sample.min(), sample.max()
    is_scaled = low >= lowest and 0.1 < high <= 1
    return bool(is_scaled or (low >= 0 and 1 < high <= 65535 and pixels.is_whole(sample)))


def _unflattened(count: int, shape: tuple[int, ...] | None, planes: bool) -> tuple[int, ...]:
    """The image that a flat row holds: a run's own, or a square."""
    if shape and count == math.prod(shape) and shape[0] != shape[1]:
        return shape
    if (side := math.isqrt(count)) ** 2 == count:
        return side, side
    if 3 * (side := math.isqrt(count // 3)) ** 2 == count:
        return (3, side, side) if planes else (side, side, 3)
    raise TfrawError(f"a row of {count:,} values is no square image; give it its height and width")


def _is_in_planes(x: Any) -> bool:
    """Flat colours are stored plane by plane or pixel by pixel. The right reading is smoother."""
    side = math.isqrt(x.shape[-1] // 3)
    if x.ndim != 2 or x.dtype.kind not in "biuf" or 3 * side**2 != x.shape[1] or side < 5:
        return False
    by_pixel, by_plane = (
        np.abs(np.diff(_reshaped(x[:200].astype(np.float32), shape, True), axis=1)).mean()
        for shape in ((side, side, 3), (3, side, side))
    )
    return bool(by_plane < by_pixel)
