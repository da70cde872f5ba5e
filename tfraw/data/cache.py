"""Large data sets are decoded once, into files that are then memory-mapped."""

import hashlib
import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import platformdirs

from tfraw.data import rows
from tfraw.errors import TfrawError

MANY_FILES = 5000  # as slow to decode as a large array is to hold
_DRAFT = "draft"  # there is only one, so the next writer removes what a killed one left


def _no_bar(label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


progress_bar: Callable[..., Any] = _no_bar  # the command line puts its own here


def folder() -> Path:
    return Path(os.environ.get("TFRAW_CACHE") or platformdirs.user_cache_dir("tfraw"))


def stamp(files: Iterable[Path]) -> list[Any]:
    """What changes when a file does."""
    return [(str(file), (s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files]


def decoded(
    name: str,
    version: Callable[[], Any],
    shape: Sequence[int],
    dtype: Any,
    decode: Callable[[], Iterator[np.ndarray]],
    is_slow: bool = False,
) -> Any:
    """The array whose rows `decode` yields: in memory or, if it is large or slow, in the cache.

    The cache has one file for each `name`, which is made again when `version()` changes.
    """
    shape, size = tuple(shape), math.prod(shape) * np.dtype(dtype).itemsize
    if size <= rows.LARGE and not is_slow:
        array, filled = np.empty(shape, dtype), 0
        for part in decode():
            array[filled : (filled := filled + len(part))] = part
        return array
    key, state = (_digest(each) for each in (name, (version(), shape, str(dtype))))
    path = folder() / f"{key}-{state}.bin"

    def is_whole() -> bool:
        return path.is_file() and path.stat().st_size == size

    if not is_whole():
        folder().mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder() / ".lock"):
            if not is_whole():  # another process may have made it meanwhile
                for stale in [*folder().glob(f"{key}-*.bin"), folder() / _DRAFT]:
                    stale.unlink(missing_ok=True)
                _write(path, shape, size, (np.ascontiguousarray(part, dtype) for part in decode()))
    return rows.Rows.of(np.memmap(path, dtype, "r", shape=shape))


def _write(path: Path, shape: Sequence[int], size: int, parts: Iterator[np.ndarray]) -> None:
    if size > shutil.disk_usage(path.parent).free:
        raise TfrawError(
            f"{shape[0]:,} examples of shape {list(shape[1:])} need {size / 1e9:,.1f} GB in "
            f"{path.parent}, which has less; set TFRAW_CACHE, or `max_examples`"
        )
    draft, done = path.with_name(_DRAFT), 0
    try:
        with draft.open("wb") as file, progress_bar("decoding, once", shape[0]) as move:
            for part in parts:
                file.write(part.data)
                move(done := done + len(part))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
