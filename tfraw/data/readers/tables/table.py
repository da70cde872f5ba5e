"""CSV and TSV: a row for each example, holding pixels, numeric features or a text, and a label."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfraw.data.dataset import Examples, Preprocessing, Request, Source
from tfraw.data.readers import arrays
from tfraw.data.readers.tables import table_cells, table_columns, table_layout
from tfraw.data.readers.tables.table_cells import Cells
from tfraw.data.readers.tables.table_layout import LABEL_NAMES, Layout, key
from tfraw.errors import TfrawError, listed

_NO_NUMBER = re.compile(r"nan|n/?a|null|-?inf|#.*|[-?]", re.IGNORECASE)


@dataclass(frozen=True)
class Rows:
    """A table to predict for."""

    inputs: np.ndarray
    ids: tuple[str, list[str]] | None  # the name and the values of its id column


def read(path: Path, request: Request) -> Source:
    settings, like = request.settings, request.like
    named = [name for name in (settings.label_column, settings.text_column) if name]
    layout = table_layout.sniff(path, (*named, *(like.columns if like else ())))
    if len(layout.names) < 2:
        raise TfrawError(
            f"{path} has one column; expected inputs and a label, separated by commas, semicolons "
            "or tabs"
        )
    label = table_columns.chosen(layout, "label_column", settings.label_column, LABEL_NAMES)
    text = table_columns.chosen(layout, "text_column", settings.text_column, ())
    cells, columns = _read(path, layout, {label, text}, all_text=request.wanted == "words")
    if label is None:
        label = table_columns.guess_label(cells, [c for c in columns if c != text], like)
    columns = [column for column in columns if column != label]
    if not columns or text == label:
        raise TfrawError(
            f"{path} has labels in {cells.name(label)}, and needs another column to learn from"
        )
    labels, notes = _labels(cells, label)

    holds_prose = len(columns) <= 3 and any(table_columns.is_prose(cells, c) for c in columns)
    if text is not None or request.wanted == "words" or (not like and holds_prose):
        text = table_columns.guess_text(cells, columns, like) if text is None else text
        columns = [text]
        source = Source("words", {"train": Examples(cells.texts[text], labels)})
        notes.append(f"texts are in {cells.name(text)}")
    else:
        columns = table_columns.inputs_in_order(cells, columns, like)
        splits = {"train": Examples(cells.matrix(columns), labels)}
        source = arrays.as_source(splits, like, table_columns.are_pixels(layout, columns))
    if unused := sorted(set(range(len(layout.names))) - {label, *columns}):
        notes.append(f"not used: {listed(map(cells.name, unused))}")
    names = () if source.kind == "pictures" else table_columns.names_of(layout, columns)
    return replace(source, notes=(*notes, *source.notes), columns=names)


def read_unlabelled(path: Path, like: Preprocessing, label_column: str | None) -> Rows:
    """The inputs of a table, whether or not it has labels too."""
    layout = table_layout.sniff(path, like.columns)
    cells, columns = _read(path, layout, set(), all_text=like.is_text)
    label_keys = set(map(key, (*LABEL_NAMES, label_column or ""))) - {"", *map(key, like.columns)}
    columns = [column for column in columns if key(layout.names[column]) not in label_keys]
    named_ids = [column for column in table_columns.ids(layout) if layout.names[column]]
    ids = (layout.names[named_ids[0]], cells.texts[named_ids[0]].tolist()) if named_ids else None
    if like.is_text:
        return Rows(cells.texts[table_columns.guess_text(cells, columns, like)], ids)
    if not any(layout.names) and len(columns) == np.prod(like.shape) + 1:
        label = table_columns.chosen(layout, "label_column", label_column, ())
        columns.remove(table_columns.guess_label(cells, columns, like) if label is None else label)
    return Rows(cells.matrix(table_columns.inputs_in_order(cells, columns, like)), ids)


def _read(
    path: Path, layout: Layout, wanted_as_text: set[int | None], all_text: bool
) -> tuple[Cells, list[int]]:
    """The cells, and the columns that are neither ids nor empty."""
    everything, ids = range(len(layout.names)), table_columns.ids(layout)
    numeric = [column for column in everything if layout.numeric[column] and column not in ids]
    # The first and the last may turn out to be labels, which must stay as they were written.
    as_numbers = set() if all_text else set(numeric[1:-1]) - wanted_as_text
    cells = table_cells.read(path, layout, set(everything) - as_numbers)
    empty = [c for c, texts in cells.texts.items() if not layout.names[c] and not texts.any()]
    return cells, [column for column in everything if column not in (*ids, *empty)]


def _labels(cells: Cells, column: int) -> tuple[np.ndarray, list[str]]:
    """Labels and notes. Cat, cat and "cat." are one class, as are 1 and 1.0; a and A are two."""
    labels = cells.texts[column]
    counts = Counter(labels)
    for label in counts:
        if not label or (cells.layout.numeric[column] and _NO_NUMBER.fullmatch(label)):
            raise TfrawError(
                f"{cells.path} has no label in data row {np.argmax(labels == label) + 1:,}, "
                f"{cells.name(column)}; fill it in, or remove the row"
            )
    if (len(counts) > 100 and len(counts) > len(labels) / 2) or max(map(len, counts)) > 200:
        raise TfrawError(
            f"the labels are not classes: {len(counts):,} different ones, such as "
            f"{labels[0][:40]!r}, in {len(labels):,} rows; check `label_column`"
        )
    usual: dict[str, str] = {}
    spelling = {}
    for label, _ in counts.most_common():
        alike = unicodedata.normalize("NFKC", label)
        alike = re.sub(r"(?<=\d)[.,]0+$|\.$", "", alike.casefold()) if len(alike) > 1 else alike
        spelling[label] = usual.setdefault(alike, label)
    notes = [f"labels are in {cells.name(column)}"]
    if merged := [f"{label} as {chosen}" for label, chosen in spelling.items() if label != chosen]:
        notes.append(f"read {listed(merged)}")
    return np.array([spelling[label] for label in labels]), notes
