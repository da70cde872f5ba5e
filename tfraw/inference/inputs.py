"""Turn what a user hands to `predict` into examples, encoded as the run's training data was."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfraw.data.dataset import Preprocessing
from tfraw.data.encoders import encoding, tokens
from tfraw.data.readers import arrays, folders, pictures
from tfraw.data.readers.sources import TABLES
from tfraw.errors import TfrawError

BLANK = "blank"


@dataclass(frozen=True)
class Item:
    """One input: encoded, or with the reason why it could not be."""

    name: str
    example: np.ndarray | None = None
    problem: str | None = None
    row_id: tuple[str, str] | None = None  # the name of its table's id column, and its value there


@dataclass(frozen=True)
class Reader:
    preprocessing: Preprocessing
    finds_digits: bool
    label_column: str | None = None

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
        data = self.preprocessing
        if isinstance(given, Image.Image):
            yield self._picture(name, given.convert("RGBA"))
        elif not isinstance(given, str | os.PathLike):
            yield from self._array(arrays.as_inputs(given))
        elif data.is_text and isinstance(given, str) and not _is_path(given):
            yield Item(given, tokens.encode_words([given], data)[0])
        elif not (path := Path(os.path.expanduser(name))).exists():
            raise TfrawError(f"there is no file or folder {name}")
        elif path.is_dir():
            suffixes = (".txt",) if data.is_text else pictures.SUFFIXES
            if not (paths := folders.with_suffix(folders.files_in(path), suffixes)):
                raise TfrawError(f"{name} holds no {'.txt files' if data.is_text else 'pictures'}")
            for each in paths:
                yield from self.items(each)
        elif path.suffix.lower() in TABLES:
            yield from self._table(path, name)
        elif data.is_text and path.suffix.lower() not in pictures.SUFFIXES:
            yield Item(name, tokens.encode_words([tokens.read_file(path)], data)[0])
        else:
            side = pictures.SEARCHED_SIDE if self.finds_digits else max(data.shape[:2])
            yield self._picture(name, pictures.load(path, side))

    def _picture(self, name: str, image: Image.Image) -> Item:
        data = self.preprocessing
        if data.kind != "pictures":
            raise TfrawError(f"this model reads {data.kind}, not pictures; give it a table of them")
        if self.finds_digits:
            from tfraw.data.encoders.digits import as_mnist  # SciPy is slow to import

            picture = as_mnist(image)
            if picture is None:
                return Item(name, problem=BLANK)
        else:
            picture = pictures.fitted(image, data.shape)
        return Item(name, encoding.encode_inputs(picture[None], data)[0])

    def _table(self, path: Path, name: str) -> Iterator[Item]:
        from tfraw.data.readers.tables.table import read_unlabelled

        rows = read_unlabelled(path, self.preprocessing, self.label_column)
        for index, example in enumerate(self._encoded(rows.inputs)):
            row_id = rows.ids and (rows.ids[0], rows.ids[1][index])
            yield Item(f"{name}:{index + 1}", example, row_id=row_id)

    def _array(self, values: np.ndarray) -> Iterator[Item]:
        shape = self.preprocessing.shape
        is_single = (
            values.shape in (shape, shape[:2], (int(np.prod(shape)),))
            and values.dtype.kind not in "OSU"
        )
        for index, example in enumerate(self._encoded(values[None] if is_single else values)):
            yield Item(str(index), example)

    def _encoded(self, values: np.ndarray) -> np.ndarray:
        data = self.preprocessing
        if not values.ndim or not values.size:
            raise TfrawError("there are no examples in it")
        kind, (inputs,), _ = arrays.interpreted([values], data)
        if kind != data.kind:
            raise TfrawError(
                f"each example has shape {list(values.shape[1:])}, and the model takes {data.kind} "
                f"of shape {list(data.shape)}"
            )
        return encoding.encode_inputs(inputs, data)


def _is_path(words: str) -> bool:
    """A file that exists or is plainly meant, or a folder written with a slash.

    So a text such as "docs" or "." is not mistaken for a folder that happens to be there.
    """
    if Path(words).suffix.lower() in (".txt", *TABLES):
        return len(words.split()) == 1 or os.path.isfile(words)
    return os.path.exists(words) and bool({"/", os.sep} & set(words[1:]))
