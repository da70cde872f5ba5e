"""Turn what a user hands to `predict` into examples, encoded as the run's training data was."""

import math
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfraw.config.settings import Settings
from tfraw.data.dataset import Preprocessing, Request
from tfraw.data.encoders import encoding, tokens
from tfraw.data.readers import arrays, folders, image_files, images, sources
from tfraw.errors import TfrawError, TfrawWarning

BLANK = "blank"
_TABLES = (".csv", ".tsv", ".tab", ".data", ".parquet", *sources.WORKBOOKS, *sources.JSON_LINES)


@dataclass(frozen=True)
class Item:
    """One input: encoded, or with the reason why it could not be."""

    name: str
    example: np.ndarray | None = None
    problem: str | None = None
    row_id: tuple[str, str] | None = None  # the name of its id in a submission, and the id
    rows_skipped: int = 0  # just before it, in its table; they keep their numbers


@dataclass(frozen=True)
class Reader:
    data: Preprocessing
    request: Request

    @classmethod
    def of(cls, data: Preprocessing, reading: Settings, as_is: bool = False) -> Reader:
        return cls(data, Request.of_run(data, reading, as_is))

    def items(self, given: Any) -> Iterator[Item]:
        """The items of one input. A failure is an item too, so that it spoils no other."""
        name = os.fspath(given) if isinstance(given, str | os.PathLike) else type(given).__name__
        try:
            yield from self._read(given, name)
        except TfrawError as error:
            yield Item(name, problem=str(error))
        except OSError as error:
            yield Item(name, problem=f"cannot read {name}: {error.strerror or error}")

    def _read(self, given: Any, name: str) -> Iterator[Item]:
        data = self.data
        if data.kind == "characters" and not _is_prose(given):
            raise TfrawError(f"a language model reads a text or a text file, and {name} is neither")
        if isinstance(given, Image.Image):
            yield self._image(name, given)
        elif arrays.is_frame(given) and (data.kind, given.shape) != ("sequences", data.shape):
            yield from self._table(given, name)
        elif data.features and _is_named_row(given):
            from tfraw.data.readers.tables import files, matching

            names, row = zip(*given.items(), strict=True)
            table = files.of_rows(tuple(map(str, names)), np.array([row], object), self.request)
            columns, _ = matching.matched(table, data, [], needs_label=False)
            yield Item(name, self._encoded(replace(table, columns=tuple(columns)), "table")[0])
        elif not isinstance(given, str | os.PathLike):
            yield from self._array(arrays.as_inputs(given))
        elif data.is_text and isinstance(given, str) and not _is_path(given):
            yield Item(given, tokens.encode_text(given, data))
        elif not (path := Path(os.path.expanduser(name))).exists():
            raise TfrawError(f"there is no file or folder {name}")
        elif path.is_dir():
            suffixes = (".txt",) if data.is_text else images.SUFFIXES
            if not (paths := folders.with_suffix(folders.files_in(path), suffixes)):
                raise TfrawError(f"{name} holds no {'.txt files' if data.is_text else 'images'}")
            for each in sorted(paths, key=_as_people_count):
                yield from self.items(each)
        elif path.suffix.lower() in images.SUFFIXES:
            yield self._image(name, path)
        elif path.suffix.lower() in (".npy", ".npz"):
            raise TfrawError(f"predict reads arrays from Python; pass it np.load({name!r})")
        elif data.is_text and path.suffix.lower() not in _TABLES:
            text = tokens.read_file(path, self.request.settings.encoding)
            yield Item(name, tokens.encode_text(text, data), row_id=("Id", path.stem))
        else:
            yield from self._table(path, name)

    def _image(self, name: str, given: Any) -> Item:
        if self.data.kind != "pictures":
            raise TfrawError(f"this model reads {self.data.kind}, not images; give it a table")
        row_id = ("ImageId", given.stem) if isinstance(given, Path) else None
        image = image_files.read_one(given, self.data, self.request.finds_digits)
        if image is None:
            return Item(name, problem=BLANK, row_id=row_id)
        return Item(name, encoding.encode_inputs(image[None], self.data, "files")[0], None, row_id)

    def _table(self, given: Any, name: str) -> Iterator[Item]:
        from tfraw.data.readers.tables import table

        inputs, ids, read = table.read_unlabelled(given, self.request)
        for note in read.notes:
            warnings.warn(f"in {name}, {note}", TfrawWarning, stacklevel=2)
        if isinstance(inputs, np.ndarray) and isinstance(inputs[0], Path):
            items = [next(self.items(path)) for path in inputs]
        else:
            items = [Item("", example) for example in self._encoded(inputs, "table")]
        skipped = np.diff(read.row_numbers, prepend=0) - 1
        for index, item in enumerate(items):
            row_id = (ids.name, ids.cell(index)) if ids else None
            yield Item(
                f"{name}:{read.row_numbers[index]}",
                item.example,
                item.problem,
                row_id,
                int(skipped[index]),
            )

    def _array(self, values: Any) -> Iterator[Item]:
        shape, columns = self.data.shape, self.data.features
        if columns and values.ndim in (1, 2):  # the cells of a table's inputs, in its order
            from tfraw.data.readers.tables import files

            values = files.of_rows(self.data.columns, np.atleast_2d(values), self.request)
        elif values.dtype.kind not in "OSU" and values.shape in (
            shape,
            shape[:2],
            (math.prod(shape),),
        ):
            values = values[None]
        elif not values.ndim or not values.size:
            raise TfrawError("there are no examples in it")
        for index, example in enumerate(self._encoded(values, "array")):
            yield Item(str(index), example)

    def _encoded(self, inputs: Any, origin: str) -> np.ndarray:
        if isinstance(inputs, np.ndarray):
            inputs = arrays.in_form(inputs, self.data.kind, self.data.shape, self.data.planes)
        return encoding.encode_inputs(inputs, self.data, origin)


def _is_prose(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and Path(given).suffix.lower() not in _TABLES


def _is_named_row(given: Any) -> bool:
    """A dict, or a pandas Series, of one row's cells by their columns' names."""
    return hasattr(given, "items") and any(isinstance(name, str) for name, _ in given.items())


def _as_people_count(path: Path) -> list[Any]:
    """2.png comes before 10.png."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(path)))]


def _is_path(words: str) -> bool:
    """A file that exists or is plainly meant, or a folder written with a slash.

    So a text such as "docs" or "." is not mistaken for a folder that happens to be there.
    """
    if Path(words).suffix.lower() in (".txt", *_TABLES):
        return len(words.split()) == 1 or os.path.isfile(words)
    return os.path.exists(words) and bool({"/", os.sep} & set(words[1:]))
