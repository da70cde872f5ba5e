"""EMNIST stores its images transposed, and its labels as numbers that stand for characters."""

import string
from dataclasses import replace

import numpy as np

from tfraw.data import rows
from tfraw.data.dataset import Examples, Source
from tfraw.errors import TfrawError

_MERGED = string.digits + string.ascii_uppercase + "abdefghnqrt"
_CHARACTERS = {
    "letters": "?" + string.ascii_lowercase,  # the labels start at 1
    "byclass": string.digits + string.ascii_uppercase + string.ascii_lowercase,
    "bymerge": _MERGED,
    "balanced": _MERGED,
}


def upright(source: Source, variant: str) -> Source:
    characters = np.array(list(_CHARACTERS.get(variant, string.digits)))
    try:
        splits = {
            name: Examples(
                rows.mapped(_transposed, split.inputs), characters[split.labels.astype(int)]
            )
            for name, split in source.splits.items()
        }
    except IndexError, ValueError:
        raise TfrawError(
            f"these files are named as EMNIST {variant}, but do not hold it; rename them"
        ) from None
    return replace(
        source,
        splits=splits,
        notes=(*source.notes, "EMNIST: turned upright, with characters as labels"),
    )


def _transposed(images: np.ndarray) -> np.ndarray:
    return images.swapaxes(1, 2)
