"""Choose the reader for what `dataset` names."""

import os
from pathlib import Path
from typing import Any

from tfraw.config.settings import Settings
from tfraw.data.dataset import Request, Source
from tfraw.data.encoders import tokens
from tfraw.data.readers import arrays, folders, idx, images, npz
from tfraw.data.readers.tables import layout
from tfraw.errors import TfrawError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
CONVERSIONS = {  # of the formats that tfraw does not read
    ".arff": "pandas.DataFrame(scipy.io.arff.loadarff(FILE)[0]).map(lambda cell: cell.decode() "
    "if isinstance(cell, bytes) else cell).to_csv('data.csv', index=False)",
    ".json": "pandas.read_json(FILE).to_csv('data.csv', index=False)",
    ".feather": "pandas.read_feather(FILE).to_csv('data.csv', index=False)",
    ".dta": "pandas.read_stata(FILE).to_csv('data.csv', index=False)",
    ".sav": "pandas.read_spss(FILE).to_csv('data.csv', index=False)",
    ".mat": "scipy.io.loadmat(FILE), then numpy.savez('data.npz', x=..., y=...)",
    **dict.fromkeys(
        (".h5", ".hdf5"), "h5py.File(FILE), then numpy.savez('data.npz', x=..., y=...)"
    ),
    **dict.fromkeys((".db", ".sqlite"), "pandas.read_sql(...).to_csv('data.csv', index=False)"),
    **dict.fromkeys(
        (".pkl", ".pickle", ".pt"), "numpy.savez('data.npz', x=..., y=...), where it was made"
    ),
}
_ARCHIVES = (".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".7z", ".rar")
_OF_TABLES = ("label_column", "text_column", "ignore_columns", "keep_columns", "decimal_mark")


def read(request: Request, in_memory: Any = None) -> Source:
    """Read labelled examples."""
    settings = request.settings
    name, path = settings.dataset, _path_of(settings)
    for setting, applies, to in (
        ("data_dir", is_named_set(settings, in_memory), "tensorflow-datasets"),
        ("encoding", in_memory is None and path.exists(), "text files"),
        *((each, is_table(settings, in_memory), "tables") for each in _OF_TABLES),
    ):
        if getattr(settings, setting) and not applies:
            raise TfrawError(f"`{setting}` applies to {to}, not to {name}; drop it")

    if in_memory is not None:
        return arrays.from_python(in_memory, request)
    if name == "mnist":
        return idx.read_mnist(request)
    if is_named_set(settings):
        if path.suffix[1:].isalpha() or path.is_absolute() or name.startswith("."):
            raise TfrawError(f"there is no file or folder {name}; check `dataset`")
        from tfraw.data.readers import tfds  # slow to import, like the tables

        return tfds.read(name.removeprefix("tfds:"), request)
    if path.is_dir():
        return idx.read_folder(path, request) or folders.read(path, request)
    if path.suffix.lower() == ".npz":
        return npz.read(path, request)
    if path.suffix.lower() in _ARCHIVES:
        raise TfrawError(f"{path.name} is an archive; unpack it, and name what was inside")
    if not is_table(settings):
        raise TfrawError(f"{path.name} is one example; name a folder of class folders, or a table")
    from tfraw.data.readers.tables import table

    return table.read(path, request)


def require_readable(path: Path) -> None:
    if way := CONVERSIONS.get(path.suffix.lower()):
        raise TfrawError(
            f"tfraw does not read {path.suffix} files; convert {path.name}, with {way}"
        )


def is_named_set(settings: Settings, in_memory: Any = None) -> bool:
    """Whether it can only be a data set of tensorflow-datasets."""
    return in_memory is None and settings.dataset != "mnist" and not _path_of(settings).exists()


def is_table(settings: Settings, in_memory: Any = None) -> bool:
    """Any file is one, unless its suffix says otherwise."""
    if in_memory is not None:
        parts = in_memory.values() if isinstance(in_memory, dict) else [in_memory]
        return any(arrays.is_frame(p[0] if isinstance(p, tuple | list) else p) for p in parts)
    path, others = _path_of(settings), (".npz", ".npy", *_ARCHIVES, *images.SUFFIXES)
    return settings.dataset != "mnist" and path.is_file() and path.suffix.lower() not in others


def is_corpus(settings: Settings) -> bool:
    """Whether it is a .txt file of running text, rather than of rows."""
    path = _path_of(settings)
    if path.suffix.lower() != ".txt" or not path.is_file() or settings.label_column:
        return False
    return not layout.is_table(tokens.read_head(path, settings.encoding))


def read_corpus(settings: Settings) -> str:
    if not (path := _path_of(settings)).is_file():
        raise TfrawError(f"{path} is not a file; a language model learns from one plain text file")
    return tokens.read_file(path, settings.encoding)


def _path_of(settings: Settings) -> Path:
    return Path(os.path.expanduser(settings.dataset))
