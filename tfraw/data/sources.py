"""Choose the reader for what `dataset` names."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from tfraw.data import idx
from tfraw.data.dataset import Examples, Preprocessing, Source
from tfraw.errors import TfrawError
from tfraw.settings import Settings


def read(
    settings: Settings, in_memory: Any, wanted: str | None, like: Preprocessing | None
) -> Source:
    """Read labelled examples. `wanted` is the kind that the model needs, if it needs one."""
    if in_memory is not None:
        inputs, labels = in_memory
        kind = "pictures" if inputs.ndim == 4 else "features"
        return Source(kind, {"train": Examples(inputs, np.asarray(labels).astype(str))})
    if settings.dataset == "mnist":
        return idx.read_mnist()
    if not Path(settings.dataset).is_file():
        raise TfrawError(f"there is no file {settings.dataset}")
    with Path(settings.dataset).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    texts, labels = ([row[name] for row in rows] for name in ("text", "label"))
    return Source("words", {"train": Examples(np.array(texts, object), np.array(labels))})


def read_book(settings: Settings) -> str:
    """The whole of a plain text file."""
    return Path(settings.dataset).read_text(encoding="utf-8-sig")
