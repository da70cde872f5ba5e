"""Read an array whose size a file's header declares, without trusting the header."""

import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from tfraw.data import cache, rows
from tfraw.errors import TfrawError

MOST_BYTES = 64 * 2**30
MOST_EXPANSION = 200  # MNIST expands 5 times as bytes, and 25 times as float64
_ALWAYS_ALLOWED = 256 * 2**20  # small arrays may be all zeros
_CHUNK = 2**23


def read_array(
    stream: IO[bytes],
    name: str,
    stored_bytes: int,
    shape: tuple[int, ...],
    dtype: np.dtype,
    file: Path,
    keep: np.ndarray | None = None,
) -> Any:
    """The rows that `keep` marks, or all. `stored_bytes` is the array's size in `file`."""
    size, row_size = (math.prod(part) * dtype.itemsize for part in (shape, shape[1:]))
    if not shape or min(shape) < 1 or not size:
        raise TfrawError(f"{name} holds no examples: its shape is {list(shape)}")
    if size > min(MOST_BYTES, max(_ALWAYS_ALLOWED, MOST_EXPANSION * stored_bytes)):
        raise TfrawError(
            f"{name} declares shape {list(shape)}, {size:,} bytes, in a file of {stored_bytes:,}; "
            f"the limits are {MOST_BYTES // 2**30} GiB and an expansion of {MOST_EXPANSION} times. "
            "Is it damaged?"
        )
    if keep is not None and len(keep) != shape[0]:
        raise TfrawError(f"{name} has {shape[0]:,} examples, and there are {len(keep):,} labels")
    count = shape[0] if keep is None else int(keep.sum())
    if size > rows.LARGE and isinstance(stream, io.BufferedReader):  # it is not packed
        if stored_bytes - stream.tell() != size:
            raise TfrawError(f"{name} is not as long as it declares; fetch it again")
        mapped = rows.Rows.of(np.memmap(file, dtype, "r", stream.tell(), shape))
        return mapped if keep is None else rows.taken(mapped, keep)

    def decode() -> Iterator[np.ndarray]:
        step = max(1, _CHUNK // row_size)
        for start in range(0, shape[0], step):
            wanted = min(step, shape[0] - start) * row_size
            if len(chunk := stream.read(wanted)) < wanted:
                raise TfrawError(
                    f"{name} ends before the {shape[0]:,} examples that it declares; fetch it again"
                )
            part = np.frombuffer(chunk, dtype).reshape(-1, *shape[1:])
            yield part if keep is None else part[keep[start : start + step]]
        if stream.read(1):  # reading to the end is also what checks an archive's checksum
            raise TfrawError(
                f"{name} goes on past the {shape[0]:,} examples that it declares; is it damaged?"
            )

    def version() -> Any:
        return cache.stamp([file]), keep is None or zlib.crc32(keep.tobytes())

    place = f"{file.resolve()} {name.partition(' in ')[0]}"
    return cache.decoded(place, version, (count, *shape[1:]), dtype.newbyteorder("="), decode)


@contextmanager
def unpacking(name: object) -> Iterator[None]:
    """Report a damaged archive by name."""
    try:
        yield
    except TfrawError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise TfrawError(f"cannot read {name}: {error}") from None
