"""Read an array whose size a file's header declares, without trusting the header."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from tfraw import memory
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
    keep: np.ndarray | None = None,
) -> np.ndarray:
    """The rows that `keep` marks, or all. `stored_bytes` is the array's size on disk."""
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
    memory.require_for_data(
        count * row_size,
        f"{name}, {count:,} examples of shape {list(shape[1:])},",
        "set `max_examples`",
    )

    array, filled, step = np.empty((count, *shape[1:]), dtype), 0, max(1, _CHUNK // row_size)
    for start in range(0, shape[0], step):
        wanted = min(step, shape[0] - start) * row_size
        if len(chunk := stream.read(wanted)) < wanted:
            raise TfrawError(
                f"{name} ends before the {shape[0]:,} examples that it declares; fetch it again"
            )
        rows = np.frombuffer(chunk, dtype).reshape(-1, *shape[1:])
        rows = rows if keep is None else rows[keep[start : start + step]]
        array[filled : filled + len(rows)] = rows
        filled += len(rows)
    if stream.read(1):  # reading to the end is also what checks an archive's checksum
        raise TfrawError(
            f"{name} goes on past the {shape[0]:,} examples that it declares; is it damaged?"
        )
    return array.astype(dtype.newbyteorder("="), copy=False)


@contextmanager
def unpacking(name: object) -> Iterator[None]:
    """Report a damaged archive by name."""
    try:
        yield
    except TfrawError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise TfrawError(f"cannot read {name}: {error}") from None
