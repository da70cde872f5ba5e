"""Decode many image files to one shape, on all cores."""

import functools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfraw.data import cache, rows
from tfraw.data.dataset import Examples, Preprocessing, Request, Resizing, Source
from tfraw.data.readers import images
from tfraw.errors import TfrawError


def read(splits: dict[str, Examples], request: Request, notes: list[str]) -> Source:
    """The splits with images in place of their paths."""
    like, size = request.like, request.settings.image_size
    keeps_depth = not like or _keeps_depth(like)
    is_deep = keeps_depth and images.measure(splits["train"].inputs[0]).is_deep
    if like:
        shape = like.shape
    else:
        headers = [images.measure(path) for path in splits["train"].inputs]
        shape = images.common_shape([each.shape for each in headers], size)
        if not size and {each.shape[:2] for each in headers} != {shape[:2]}:
            notes.append(f"images were resized to {shape[0]}x{shape[1]}; `image_size` chooses")
    loaded = {
        name: _decoded(split.inputs, shape, is_deep, request) for name, split in splits.items()
    }
    is_grey = ((part == part[..., :1]).all() for part in rows.chunks(loaded["train"]))
    if not like and shape[2] == 3 and all(is_grey):  # grey images are often saved in colour
        as_grey = functools.partial(images.resized, shape=(*shape[:2], 1))
        loaded = {name: rows.mapped(as_grey, inputs) for name, inputs in loaded.items()}
    examples = {name: replace(splits[name], inputs=loaded[name]) for name in splits}
    return Source("pictures", examples, tuple(notes), origin="files")


def read_one(given: Any, data: Preprocessing, finds_digits: bool) -> np.ndarray | None:
    """A file or a Pillow image as a run's training files were read. A blank digit is None."""
    return _image(
        given, data.shape, _keeps_depth(data), data.background, data.resizing, finds_digits
    )


def _keeps_depth(data: Preprocessing) -> bool:
    return data.pixel_source == "deep files" or max(data.pixel_range or (0,)) > 255


def _image(
    given: Any,
    shape: Any,
    keeps_depth: bool,
    background: str | None,
    resizing: Resizing | None,
    finds_digits: bool,
) -> Any:
    side = images.SEARCHED_SIDE if finds_digits else max(shape[:2])
    image = images.load(given, None if resizing else side, keeps_depth)
    if finds_digits and image.mode != "F":
        from tfraw.data.encoders.digits import as_mnist  # SciPy is slow to import

        if (digit := as_mnist(image)) is None:
            return None
        image = images.from_array(digit)
    return images.fitted(image, shape, background or images.background_for(image), resizing)


def _decoded(paths: np.ndarray, shape: Any, is_deep: bool, request: Request) -> Any:
    dtype = np.float32 if is_deep else np.uint8
    like = request.like
    options = (
        not like or _keeps_depth(like),
        like.background if like else None,
        like.resizing if like else None,
        request.finds_digits,
    )

    def one(path: Path) -> np.ndarray:
        if (image := _image(path, shape, *options)) is None:
            return np.zeros(shape, dtype)
        if image.dtype != dtype:
            raise TfrawError(
                f"{path} has {'only' if is_deep else 'more than'} 8 bits, unlike the images "
                "before it, and one scale cannot serve both; save them all alike"
            )
        return image

    def some(part: np.ndarray) -> np.ndarray:
        return np.stack(list(map(one, part)))

    def decode() -> Iterator[np.ndarray]:
        parts, cores = np.array_split(paths, 1 + len(paths) // 64), os.cpu_count() or 1
        with ThreadPoolExecutor(cores) as pool:  # Pillow decodes and resizes outside Python's lock
            for start in range(0, len(parts), 4 * cores):
                yield from pool.map(some, parts[start : start + 4 * cores])

    name = ascii([os.path.abspath(os.path.commonpath(list(paths))), shape, options])
    is_slow = len(paths) >= cache.MANY_FILES
    return cache.decoded(
        name, lambda: cache.stamp(paths), (len(paths), *shape), dtype, decode, is_slow
    )
