"""CSV and TSV: a row for each example, holding pixels, numeric features or a text, and a label."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfraw.data import arrays, table_cells, table_columns, table_layout
from tfraw.data.dataset import Examples, Preprocessing, Request, Source
from tfraw.data.table_cells import Cells
from tfraw.data.table_layout import LABEL_NAMES, Layout, key
from tfraw.errors import TfrawError, listed

_NO_NUMBER = re.compile(r"nan|n/?a|null|-?inf|#.*|[-?]", re.IGNORECASE)


@dataclass(frozen=True)
class Rows:
    """A table to predict for."""

    inputs: np.ndarray
    ids: tuple[str, list[str]] | None  # the name and the values of its id column


def read(path: Path, request: Request) -> Source:
    settings, like = request.settings, request.like
    layout = table_layout.sniff(
        path,
        (
            settings.label_column or "label",
            settings.text_column or "text",
            *(like.columns if like else ()),
        ),
    )
    if len(layout.names) < 2:
        raise TfrawError(
            f"{path} has one column; expected inputs and a label, separated by commas, semicolons "
            f"or tabs"
        )
    label = table_columns.chosen(layout, "label_column", settings.label_column, LABEL_NAMES)
    text = table_columns.chosen(layout, "text_column", settings.text_column, ())
    cells, columns = _read(path, layout, {label, text}, all_text=request.wanted == "words")
    if (
        label is None
        and like
        and like.columns
        and len(
            others := [c for c in columns if key(layout.names[c]) not in map(key, like.columns)]
        )
        == 1
    ):
        label = others[0]
    label = (
        table_columns.guess_label(cells, [column for column in columns if column != text])
        if label is None
        else label
    )
    columns = [column for column in columns if column != label]
    if not columns:
        raise TfrawError(
            f"{path} has labels in {cells.name(label)}, and no other column to learn from"
        )
    absent = {
        v
        for v in set(cells.texts[label])
        if not v or (layout.numeric[label] and _NO_NUMBER.fullmatch(v))
    }
    if (is_missing := np.isin(cells.texts[label], list(absent))).any():
        raise TfrawError(
            f"{path} has no label in data row {is_missing.argmax() + 1:,}, {cells.name(label)}; "
            f"fill it in, or remove the row"
        )
    labels, notes = _one_spelling(cells.texts[label])
    notes = (f"labels are in {cells.name(label)}", *notes)

    holds_prose = len(columns) <= 3 and any(
        table_columns.is_prose(cells, column) for column in columns
    )
    if text is not None or request.wanted == "words" or (not like and holds_prose):
        text = table_columns.guess_text(cells, columns, like) if text is None else text
        if text == label:
            raise TfrawError(
                f"{cells.name(label)} cannot be both the text and the label; check `text_column`"
            )
        notes += (f"texts are in {cells.name(text)}",)
        return Source(
            "words",
            {"train": Examples(cells.texts[text], labels)},
            notes,
            columns=table_columns.names_of(layout, [text]),
        )
    columns = table_columns.inputs_in_order(cells, columns, like)
    if unused := sorted(set(range(len(layout.names))) - {label, *columns}):
        notes += (f"not used: {listed(map(cells.name, unused))}",)
    may_be_pictures = table_columns.are_pixels(layout, columns)
    source = arrays.as_source(
        {"train": Examples(cells.matrix(columns), labels)}, like, may_be_pictures
    )
    names = table_columns.names_of(layout, columns) if source.kind == "features" else ()
    return replace(source, notes=(*notes, *source.notes), columns=names)


def read_unlabelled(path: Path, like: Preprocessing, label_column: str | None) -> Rows:
    """The inputs of a table, whether or not it has labels too."""
    layout = table_layout.sniff(path, like.columns)
    cells, columns = _read(path, layout, set(), all_text=like.is_text)
    label_names = [key(name) for name in (*LABEL_NAMES, label_column or "")]
    columns = [
        c
        for c in columns
        if not layout.names[c]
        or key(layout.names[c]) not in label_names
        or layout.names[c] in like.columns
    ]
    ids = next(
        (
            (layout.names[c], cells.texts[c].tolist())
            for c in table_columns.ids(layout)
            if layout.names[c]
        ),
        None,
    )
    if like.is_text:
        return Rows(cells.texts[table_columns.guess_text(cells, columns, like)], ids)
    if not any(layout.names) and len(columns) == np.prod(like.shape) + 1:
        label = table_columns.chosen(layout, "label_column", label_column, ())
        columns.remove(table_columns.guess_label(cells, columns) if label is None else label)
    return Rows(cells.matrix(table_columns.inputs_in_order(cells, columns, like)), ids)


def _read(
    path: Path, layout: Layout, wanted_as_text: set[int | None], all_text: bool
) -> tuple[Cells, list[int]]:
    """The cells, and the columns that are neither ids nor empty."""
    everything, ids = range(len(layout.names)), table_columns.ids(layout)
    numeric = [column for column in everything if layout.numeric[column] and column not in ids]
    # The first and the last may turn out to be labels, which must stay as they were written.
    cells = table_cells.read(
        path, layout, set(everything) - (set() if all_text else set(numeric[1:-1]) - wanted_as_text)
    )
    empty = [
        column
        for column, texts in cells.texts.items()
        if not layout.names[column] and not texts.any()
    ]
    return cells, [column for column in everything if column not in (*ids, *empty)]


def _one_spelling(labels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Cat, cat and "cat." are one class, as are 1 and 1.0. Single letters keep their case."""
    counts = Counter(labels)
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
    merged = [f"{label} as {chosen}" for label, chosen in spelling.items() if label != chosen]
    return np.array([spelling[label] for label in labels]), (
        f"read {listed(merged)}",
    ) if merged else ()
