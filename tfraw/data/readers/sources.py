"""Choose the reader for what `dataset` names."""

import os
from pathlib import Path
from typing import Any

from tfraw.data.dataset import Request, Source
from tfraw.data.encoders import tokens
from tfraw.data.readers import arrays, folders, idx, npz
from tfraw.errors import TfrawError

TABLES = (".csv", ".tsv", ".tab")


def read(request: Request, in_memory: Any = None) -> Source:
    """Read labelled examples."""
    name = request.settings.dataset
    path = Path(os.path.expanduser(name))
    is_named_set = in_memory is None and name != "mnist" and not path.exists()
    is_table = in_memory is None and path.is_file() and path.suffix.lower() in (*TABLES, ".txt")
    for setting, applies, to in (
        ("data_dir", is_named_set, "tensorflow-datasets"),
        ("label_column", is_table, "tables"),
        ("text_column", is_table, "tables"),
    ):
        if getattr(request.settings, setting) and not applies:
            raise TfrawError(f"`{setting}` applies to {to}, not to {name}; drop it")

    if in_memory is not None:
        return arrays.from_python(in_memory, request)
    if name == "mnist":
        return idx.read_mnist()
    if is_named_set:
        if path.suffix[1:].isalpha() or path.is_absolute() or name.startswith("."):
            raise TfrawError(f"there is no file or folder {name}; check `dataset`")
        from tfraw.data.readers import tfds  # slow to import, like the next one

        return tfds.read(name.removeprefix("tfds:"), request)
    if is_table:
        from tfraw.data.readers.tables import table

        return table.read(path, request)
    if path.is_dir():
        return idx.read_folder(path, request) or folders.read(path, request)
    if path.suffix.lower() == ".npz":
        return npz.read(path, request)
    raise TfrawError(
        f"{path.name} is no kind of data that tfraw reads; give a .csv, .tsv or .npz file, or a "
        "folder of IDX files or of class folders. Unpack an archive, and save a spreadsheet as CSV"
    )


def read_corpus(name: str) -> str:
    """The whole of a plain text file."""
    path = Path(os.path.expanduser(name))
    if not path.is_file():
        raise TfrawError(f"{name} is not a file; a character model learns from one plain text file")
    return tokens.read_file(path)
