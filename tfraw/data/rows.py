"""Examples that stay on disk, and are read a few rows at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

LARGE = 256 * 2**20  # bytes; a smaller array is simply held in memory
_CHUNK = 2**23  # bytes


@dataclass(frozen=True)
class Rows:
    """Some rows of a memory-mapped array. Indexing reads them, and gives an ordinary array."""

    array: np.memmap
    numbers: np.ndarray  # of the rows, in the array
    steps: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()  # applied to what is read

    @classmethod
    def of(cls, array: np.ndarray) -> Any:
        """A large mapped array as `Rows`, and any other in memory."""
        if isinstance(array, np.memmap) and array.nbytes > LARGE:
            return cls(array, np.arange(len(array)))
        return np.array(array, array.dtype.newbyteorder("="))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> np.ndarray:
        if np.ndim(numbers := self.numbers[rows]) == 0:
            return self[[rows]][0]
        read = np.asarray(self.array[numbers], self.array.dtype.newbyteorder("="))
        for step in self.steps:
            read = step(read)
        return read

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __reduce__(self) -> Any:
        """Another process gets the file's name, not its contents."""
        array = self.array
        place = array.filename, array.dtype, "r", array.offset, array.shape
        return _reopened, (place, self.numbers, self.steps)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self[0].shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self[0].dtype


def _reopened(place: Any, numbers: np.ndarray, steps: Any) -> Rows:
    return Rows(np.memmap(*place), numbers, steps)


def taken(inputs: Any, rows: Any) -> Any:
    """Some of the examples of an array, of a table or of `Rows`, which stay on disk."""
    return (
        replace(inputs, numbers=inputs.numbers[rows]) if isinstance(inputs, Rows) else inputs[rows]
    )


def mapped(step: Callable[[np.ndarray], np.ndarray], inputs: Any) -> Any:
    """A function of each example: applied now, or to `Rows` when they are read."""
    return (
        replace(inputs, steps=(*inputs.steps, step)) if isinstance(inputs, Rows) else step(inputs)
    )


def chunks(inputs: Any) -> Iterator[np.ndarray]:
    """All of the examples, a few megabytes at a time."""
    count = max(1, _CHUNK // (inputs.dtype.itemsize * math.prod(inputs.shape[1:]) or 1))
    return (inputs[start : start + count] for start in range(0, len(inputs), count))


def spread(inputs: Any, count: int = 500) -> np.ndarray:
    """A sample from all along the examples."""
    return np.asarray(inputs[:: 1 + len(inputs) // count])
