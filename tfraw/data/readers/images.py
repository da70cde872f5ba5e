"""Open image files as people have them, and bring images to one size and number of channels."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tfraw import memory
from tfraw.data.dataset import Resizing
from tfraw.errors import TfrawError

# Only plain raster formats: Pillow would hand some others, such as EPS, to another program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".pgm", ".ppm", ".pbm", ".heic"),
)
MOST_PIXELS = 120_000_000
SEARCHED_SIDE = 640  # a larger image is searched for a digit at this size
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_KEPT_SIDE, _SHRUNK_SIDE = 256, 64

# Of large images, and of odd EXIF data. Threads cannot share `catch_warnings`.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = TfrawError(f"{path} has more than {MOST_PIXELS:,} pixels, the limit; scale it down")
    try:
        # Given a name, Pillow scrambles an uncompressed TIFF that has an orientation.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise TfrawError(
            f"{path} is damaged, or is not an image in one of: {', '.join(_FORMATS)}"
        ) from None
    except TfrawError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        raise TfrawError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


class Header(NamedTuple):
    shape: tuple[int, int, int]  # upright
    is_deep: bool  # whether a value has more than 8 bits


def measure(path: Path) -> Header:
    with _opened(path) as image:
        # Pillow has turned a TIFF's size already, and would decode a PNG to look for late EXIF.
        has_exif = image.format != "TIFF" and "exif" in image.info
        is_turned = has_exif and image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
        width, height = image.size[::-1] if is_turned else image.size
        channels = 1 if Image.getmodebase(image.mode) == "L" else 3
        return Header((height, width, channels), image.mode[0] in "IF")


def load(given: Path | Image.Image, side: int | None, keeps_depth: bool = False) -> Image.Image:
    """The image upright: L, LA, RGB or RGBA; or F, unscaled. A JPEG may shrink towards `side`."""
    with _opened(given) if isinstance(given, Path) else nullcontext(given) as image:
        if isinstance(given, Path) and side:
            image.draft(None, (2 * side, 2 * side))
        if (pixels := image.width * image.height) > 10_000_000:
            size = f"{given}, {image.width:,} x {image.height:,} pixels,"
            memory.require(16 * pixels, size, "scale it down")
        upright = ImageOps.exif_transpose(image)
        if upright.mode[0] in "IF":  # Pillow's own conversion would clip at 255
            values = np.asarray(upright, np.float32)
            if keeps_depth:
                return Image.fromarray(values)
            whites = (1, 255) if upright.mode == "F" else (255,)
            white = next((level for level in whites if values.max() <= level), 65535)
            levels = np.clip(values * (255 / white), 0, 255)
            return Image.fromarray(np.rint(levels).astype(np.uint8))
        mode = "L" if Image.getmodebase(upright.mode) == "L" else "RGB"
        return upright.convert(mode + "A" * upright.has_transparency_data)


def background_for(image: Image.Image, lightest_ink: int = 200) -> str:
    """White, unless all that is drawn on the transparent canvas is light itself."""
    if not image.mode.endswith("A"):
        return "white"
    level, alpha = np.moveaxis(np.asarray(image.convert("LA")), -1, 0)
    solid = level[alpha > 0.5 * alpha.max()]
    is_light = 0 < solid.size < 0.9 * level.size and np.percentile(solid, 2) > lightest_ink
    return "black" if is_light else "white"


def on_background(image: Image.Image, colour: str) -> Image.Image:
    if not image.mode.endswith("A"):
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA"))


def fitted(
    image: Image.Image,
    shape: Sequence[int],
    background: str = "white",
    resizing: Resizing | None = None,
) -> np.ndarray:
    """[height, width, channels]: on the background, and brought to the shape."""
    height, width, channels = shape
    if channels not in _MODES:
        raise TfrawError(
            f"the model takes {channels} channels, and an image has 1 to 4; pass arrays from Python"
        )
    image = image if channels in (2, 4) else on_background(image, background)
    image = image if image.mode == "F" else image.convert(_MODES[channels])
    resizing = resizing or Resizing(None, Image.Resampling.BILINEAR)
    if not resizing.shorter_side:
        return np.asarray(image.resize((width, height), resizing.resample)).reshape(shape)
    across, down = (side * resizing.shorter_side // min(image.size) for side in image.size)
    if across * down > MOST_PIXELS:
        raise TfrawError(f"an image of {image.width:,} x {image.height:,} is too thin; crop it")
    left, top = (across - width) // 2, (down - height) // 2
    centre = image.resize((across, down), resizing.resample).crop(
        (left, top, left + width, top + height)
    )
    return np.asarray(centre).reshape(shape)


def resized(
    images: np.ndarray, shape: Sequence[int], resizing: Resizing | None = None
) -> np.ndarray:
    """A batch of images, as bytes, in another shape."""
    if images.shape[1:] == tuple(shape):
        return images
    if images.shape[-1] not in _MODES:
        raise TfrawError(f"images of shape {list(images.shape[1:])} cannot become {list(shape)}")
    what = f"{len(images):,} images of shape {list(shape)}"
    memory.require_for_data(len(images) * math.prod(shape), what, "lower `image_size`")
    return np.stack([fitted(from_array(image), shape, resizing=resizing) for image in images])


def from_array(image: np.ndarray) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)


def viewable(image: np.ndarray) -> Image.Image:
    """Any [height, width, channels] array as an image; floats are stretched over 0 to 255."""
    if image.dtype != np.uint8:
        image = np.rint(255 * (image - image.min()) / (np.ptp(image) or 1)).astype(np.uint8)
    return from_array(image[..., : 3 if image.shape[-1] >= 3 else 1])


def common_shape(shapes: Sequence[Sequence[int]], image_size: int | None) -> tuple[int, int, int]:
    """The shape to read a set of images in: their own, if they share one and it is small."""
    sides, channels = np.array(shapes)[:, :2], max(shape[2] for shape in shapes)
    if image_size:
        return image_size, image_size, channels
    typical = np.median(sides, axis=0)
    if (sides != sides[0]).any() or typical.max() > _KEPT_SIDE:
        typical = np.maximum(1, typical * min(1, _SHRUNK_SIDE / typical.max()))
    return round(typical[0]), round(typical[1]), channels
