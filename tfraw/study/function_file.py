"""A function and its inputs, as a command line names them: a Python file, and .npy files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfraw.custom_code import load_from_file
from tfraw.errors import TfrawError


def opened(name: str, files: Sequence[str]) -> tuple[Any, ...]:
    """The function of `FILE.py:NAME`, and then the array in each of `files`."""
    return (load_from_file(name, "function"), *map(_array, files))


def _array(file: str) -> np.ndarray:
    try:
        with Path(file).expanduser().open("rb") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (OSError, ValueError) as error:
        raise TfrawError(f"{file} is not an array that numpy.save wrote: {error}") from None
