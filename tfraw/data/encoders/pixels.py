"""Images: one range of values, one size and one number of channels for the whole set.

An image that comes as the training ones came has their range. One that comes another way, such as
a file to a model that was trained on arrays, has the range that is usual for that way. Nothing
about an image is ever decided from the images beside it.
"""

from typing import Any

import numpy as np

from tfraw.config.settings import Settings
from tfraw.data import rows
from tfraw.data.dataset import Preprocessing, Source
from tfraw.data.readers import images
from tfraw.errors import TfrawError

_WHITES = (1, 16, 255, 1023, 4095, 16383, 65535)  # that whole pixel values usually run to


def fit(source: Source, inputs: Any, settings: Settings) -> dict[str, Any]:
    """The fields of a `Preprocessing`. Images are stored as bytes if that loses nothing."""
    pixel_source = source_of(inputs.dtype, source.origin)
    black, white = settings.pixel_range or _usual_range(inputs, pixel_source)
    as_bytes = (_in_bytes(chunk, black, white) for chunk in rows.chunks(inputs))
    is_bytes = (black, white, inputs.dtype) == (0, 255, np.uint8) or (
        black == 0 and all(is_whole(c) and c.min() >= 0 and c.max() < 255.5 for c in as_bytes)
    )
    *sides, channels = inputs.shape[1:]
    stored_black, scale = (0.0, 255.0) if is_bytes else (float(black), float(white - black))
    # MNIST is nearly all black, and its recipes expect 0 there. Other images learn better centred.
    is_digits = looks_like_mnist(sample := rows.spread(inputs))
    brightness = (
        0.0 if is_digits else float(sample.mean(dtype=np.float64) - black) / (white - black)
    )
    return {
        "shape": (*((settings.image_size,) * 2 if settings.image_size else sides), channels),
        "dtype": "uint8" if is_bytes else "float32",
        "black": stored_black,
        "mean": (stored_black + brightness * scale,),
        "scale": (scale,),
        "pixel_range": (float(black), float(white)),
        "pixel_source": pixel_source,
        "planes": source.planes,
        "is_digits": is_digits,
    }


def encode(x: np.ndarray, data: Preprocessing, origin: str) -> np.ndarray:
    """[n, height, width, channels] in the run's range, type and shape."""
    black, white = _range_of(x, data, source_of(x.dtype, origin))
    scale = data.span
    is_stored_range = np.all(black == data.black) and np.allclose(white - black, scale, atol=0)
    if is_stored_range and x.dtype == data.dtype == "uint8":
        return images.resized(x, data.shape, data.resizing)
    if data.pixel_source != "raw":
        _require_near_range(x, black, white)
    if is_stored_range and (x.shape[1:], data.dtype) == (data.shape, "float32"):
        return x.astype(np.float32, copy=False)
    levels = _in_bytes(x, black, white)
    if data.dtype == "uint8" or x.shape[1:] != data.shape:
        as_bytes = np.rint(levels.clip(0, 255)).astype(np.uint8)
        levels = images.resized(as_bytes, data.shape, data.resizing)
    if data.dtype == "uint8":
        return levels
    return (levels / np.float32(255) * scale + data.black).astype(np.float32, copy=False)


def _require_near_range(x: np.ndarray, black: Any, white: Any) -> None:
    low, high = _limits(x)
    if np.any((low < 2 * black - white) | (high > 2 * white - black)):
        raise TfrawError(
            f"an image has values from {x.min():g} to {x.max():g}, and this model's run from "
            f"{np.min(black):g} to {np.max(white):g}; bring it into that range, or train with "
            "another `pixel_range`"
        )


def extremes(inputs: Any) -> tuple[float, float]:
    """The lowest and the highest value, which must be finite."""
    limits = np.array([(chunk.min(), chunk.max()) for chunk in rows.chunks(inputs)], np.float64)
    if not (np.abs(limits) < np.finfo(np.float32).max).all():
        raise TfrawError("the inputs hold a NaN or an infinity; remove or fill in those examples")
    return float(limits.min()), float(limits.max())


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool(np.abs(values - np.rint(values)).max() < 0.02)


def looks_like_mnist(sample: np.ndarray) -> bool:
    """Whether images have MNIST's form: ink on black, in a 20 x 20 box, centred by its mass."""
    if sample.shape[1:] != (28, 28, 1):
        return False
    fits, spans, ink = np.ones(len(sample), bool), [], sample.astype(np.float64) - sample.min()
    for axis in (1, 2):
        profile = ink.sum(axis=(axis, 3))  # [images, 28]
        centre = profile @ np.arange(28) / np.maximum(profile.sum(1), 1e-9)
        fits &= np.abs(centre - 14) <= 0.6
        spans.append(np.count_nonzero(profile, axis=1))
    return bool(np.mean(fits & (np.abs(np.maximum(*spans) - 19.5) < 1)) > 0.9)


def source_of(dtype: np.dtype, origin: str) -> str:
    if origin == "files":
        return "files" if dtype == np.uint8 else "deep files"
    if origin == "table":
        return "table"
    return "bytes" if dtype == np.uint8 else "floats" if dtype.kind == "f" else "integers"


def _usual_range(inputs: Any, pixel_source: str) -> tuple[float, float]:
    if pixel_source == "files":
        return 0, 255
    low, high = extremes(inputs)
    if low < 0:
        return (-1, 1) if low >= -1 and 0.5 < high <= 1 else (low, max(high, low + 1e-30))
    if high > 0.5 and all(map(is_whole, rows.chunks(inputs))):
        return 0, next((white for white in _WHITES if high <= white), high)
    return 0, next((white for white in (1, 255) if 0.1 * white < high <= 1.002 * white), high or 1)


def _range_of(x: np.ndarray, data: Preprocessing, given: str) -> tuple[Any, Any]:
    """Black and white: two numbers, or two arrays with a number for each image."""
    black, white = data.pixel_range or (0, 255)
    if data.pixel_range and given == data.pixel_source:
        return black, white
    # Whole numbers fill a byte, unless those of training were few, as 0 to 16 are.
    has_few_levels = data.pixel_source != "files" and black >= 0 and 1 < white <= 255
    is_scaled = data.pixel_source == "floats" and white <= 1
    if (
        given == "files" and has_few_levels and white < 255
    ):  # a file may hold those very levels, or fill its byte
        is_few = _limits(x)[1] <= white
        return np.where(is_few, black, 0), np.where(is_few, white, 255)
    if given == "files" or (given == "bytes" and not has_few_levels):
        return 0, 255
    if given == "integers" and is_scaled:
        return 0, 255
    low, high = _limits(x)
    if data.pixel_range is None:  # format 1, which took negative values as they were
        return 0, np.select([(low < 0) | (high <= 1.001), high <= 255.5], [1, 255], 65535)
    if given in ("floats", "table") and 1 < white <= 255:  # they may be bytes divided by 255
        is_unit = (low >= 0) & (high <= 1)
        return np.where(is_unit, 0, black), np.where(is_unit, 1, white)
    return black, white


def _limits(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each image's lowest and highest value."""
    return x.min(axis=(1, 2, 3), keepdims=True), x.max(axis=(1, 2, 3), keepdims=True)


def _in_bytes(x: np.ndarray, black: Any, white: Any) -> np.ndarray:
    """From 0 to 255, but not rounded."""
    return (x - np.float32(black) if np.any(black) else x) * np.float32(255 / (white - black))
