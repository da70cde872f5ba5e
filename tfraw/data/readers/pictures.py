"""Open picture files as people have them, and bring pictures to one size and number of channels."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tfraw import memory
from tfraw.errors import TfrawError

# Only plain raster formats: Pillow would hand some others, such as EPS, to another program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".pgm", ".ppm", ".pbm", ".heic"),
)
MOST_PIXELS = 120_000_000
SEARCHED_SIDE = 640  # a larger picture is searched for a digit at this size
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_KEPT_SIDE, _SHRUNK_SIDE = 256, 64


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = TfrawError(f"{path} has more than {MOST_PIXELS:,} pixels, the limit; scale it down")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of large pictures, and of odd EXIF data
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise too_large
                yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise TfrawError(
            f"{path} is damaged, or is not a picture in one of: {', '.join(_FORMATS)}"
        ) from None
    except TfrawError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        raise TfrawError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def measure(path: Path) -> tuple[int, int, int]:
    """The upright height, width and channels, from the header alone."""
    with _opened(path) as image:
        is_turned = image.format != "PNG" and image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
        width, height = image.size[::-1] if is_turned else image.size
        return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3


def load(path: Path, side: int) -> Image.Image:
    """The picture upright, in 8 bits: L, LA, RGB or RGBA. A JPEG may come shrunk towards `side`."""
    with _opened(path) as image:
        image.draft(None, (2 * side, 2 * side))
        if (pixels := image.width * image.height) > 10_000_000:
            memory.require(
                16 * pixels, f"{path}, {image.width:,} x {image.height:,} pixels,", "scale it down"
            )
        upright = ImageOps.exif_transpose(image)
        if upright.mode[0] in "IF":  # Pillow's own conversion would clip at 255
            values = np.asarray(upright, np.float32)
            whites = (1, 255) if upright.mode == "F" else (255,)
            white = next((level for level in whites if values.max() <= level), 65535)
            return Image.fromarray(
                np.rint(np.clip(values * (255 / white), 0, 255)).astype(np.uint8)
            )
        mode = "L" if Image.getmodebase(upright.mode) == "L" else "RGB"
        return upright.convert(mode + "A" * upright.has_transparency_data)


def on_background(image: Image.Image, colour: str) -> Image.Image:
    if not image.mode.endswith("A"):
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA"))


def fitted(image: Image.Image, shape: Sequence[int]) -> np.ndarray:
    """Bytes, [height, width, channels]: on white, and stretched to the shape."""
    height, width, channels = shape
    if channels not in _MODES:
        raise TfrawError(
            f"the model takes {channels} channels, and a picture has 1 to 4; "
            "pass arrays from Python"
        )
    image = image if channels in (2, 4) else on_background(image, "white")
    image = image.convert(_MODES[channels])
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)


def conformed(pictures: np.ndarray, shape: Sequence[int], dtype: str) -> np.ndarray:
    """A batch of pictures, bytes or floats, in another shape and type."""
    if pictures.shape[1:] == tuple(shape) and pictures.dtype == dtype:
        return pictures
    if pictures.shape[1:] != tuple(shape) or dtype == "uint8":
        require_memory(len(pictures), shape, dtype)
        pictures = _as_bytes(pictures, shape)
    if pictures.shape[1:] != tuple(shape):
        pictures = np.stack([fitted(from_array(picture), shape) for picture in pictures])
    return pictures if dtype == "uint8" else pictures / np.float32(255)


def require_memory(count: int, shape: Sequence[int], dtype: str = "uint8") -> None:
    memory.require_for_data(
        count * math.prod(shape) * np.dtype(dtype).itemsize,
        f"{count:,} pictures of shape {list(shape)}",
        "lower `image_size` or `max_examples`",
    )


def from_array(picture: np.ndarray) -> Image.Image:
    return Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)


def viewable(picture: np.ndarray) -> Image.Image:
    """Any [height, width, channels] array as a picture; floats are stretched over 0 to 255."""
    if picture.dtype != np.uint8:
        picture = np.rint(255 * (picture - picture.min()) / (np.ptp(picture) or 1)).astype(np.uint8)
    return from_array(picture[..., : 3 if picture.shape[-1] >= 3 else 1])


def common_shape(shapes: Sequence[Sequence[int]], image_size: int | None) -> tuple[int, int, int]:
    """The shape to read a set of pictures in: their own, if they share one and it is small."""
    sides, channels = np.array(shapes)[:, :2], max(shape[2] for shape in shapes)
    if image_size:
        return image_size, image_size, channels
    typical = np.median(sides, axis=0)
    if (sides != sides[0]).any() or typical.max() > _KEPT_SIDE:
        typical = np.maximum(1, typical * min(1, _SHRUNK_SIDE / typical.max()))
    return round(typical[0]), round(typical[1]), channels


def _as_bytes(pictures: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    is_plain = pictures.dtype == np.uint8 or -0.01 < pictures.min() <= pictures.max() < 1.01
    if not is_plain or pictures.shape[-1] not in _MODES:
        raise TfrawError(
            f"these pictures have shape {list(pictures.shape[1:])} and values from "
            f"{pictures.min():g} to {pictures.max():g}; to become {list(shape)} bytes they need 1 "
            "to 4 channels, and values from 0 to 1 or to 255"
        )
    if pictures.dtype == np.uint8:
        return pictures
    return np.rint(255 * pictures.clip(0, 1)).astype(np.uint8)
