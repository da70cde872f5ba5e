"""CSV and TSV: a row for each example, holding pixels, numeric features or a text, and a label."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfraw.data import arrays, table_cells, table_layout
from tfraw.data.dataset import Examples, Preprocessing, Request, Source
from tfraw.data.table_cells import Cells
from tfraw.data.table_layout import LABEL_NAMES, TEXT_NAMES, Layout, key
from tfraw.errors import TfrawError, listed, unknown

# A row's id says nothing about its class, except in a sorted file, where it gives the class away.
_ID = re.compile(r"(?i:(.*[ _-]|image|row)?id|index|unnamed: 0)|.*[a-z](Id|ID)")
_NO_NUMBER = re.compile(r"nan|n/?a|null|-?inf|#.*|[-?]", re.IGNORECASE)
_PIXEL = re.compile(r"(pixel|pix|px|p)?\d*(x\d+)?")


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
    label = _chosen(layout, "label_column", settings.label_column, LABEL_NAMES)
    text = _chosen(layout, "text_column", settings.text_column, ())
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
        _guess_label(cells, [column for column in columns if column != text])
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

    holds_prose = len(columns) <= 3 and any(_is_prose(cells, column) for column in columns)
    if text is not None or request.wanted == "words" or (not like and holds_prose):
        text = _guess_text(cells, columns, like) if text is None else text
        if text == label:
            raise TfrawError(
                f"{cells.name(label)} cannot be both the text and the label; check `text_column`"
            )
        notes += (f"texts are in {cells.name(text)}",)
        return Source(
            "words",
            {"train": Examples(cells.texts[text], labels)},
            notes,
            columns=_names(layout, [text]),
        )
    columns = _in_order(cells, columns, like)
    if unused := sorted(set(range(len(layout.names))) - {label, *columns}):
        notes += (f"not used: {listed(map(cells.name, unused))}",)
    may_be_pictures = all(_PIXEL.fullmatch(key(layout.names[column])) for column in columns)
    source = arrays.as_source(
        {"train": Examples(cells.matrix(columns), labels)}, like, may_be_pictures
    )
    names = _names(layout, columns) if source.kind == "features" else ()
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
        ((layout.names[c], cells.texts[c].tolist()) for c in _ids(layout) if layout.names[c]), None
    )
    if like.is_text:
        return Rows(cells.texts[_guess_text(cells, columns, like)], ids)
    if not any(layout.names) and len(columns) == np.prod(like.shape) + 1:
        label = _chosen(layout, "label_column", label_column, ())
        columns.remove(_guess_label(cells, columns) if label is None else label)
    return Rows(cells.matrix(_in_order(cells, columns, like)), ids)


def _read(
    path: Path, layout: Layout, wanted_as_text: set[int | None], all_text: bool
) -> tuple[Cells, list[int]]:
    """The cells, and the columns that are neither ids nor empty."""
    everything, ids = range(len(layout.names)), _ids(layout)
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


def _ids(layout: Layout) -> list[int]:
    is_unnamed_index = any(layout.names) and not layout.names[0] and layout.numeric[0]
    return [
        c
        for c, name in enumerate(layout.names)
        if _ID.fullmatch(name) or (c == 0 and is_unnamed_index)
    ]


def _names(layout: Layout, columns: list[int]) -> tuple[str, ...]:
    return tuple(layout.names[column] for column in columns) if any(layout.names) else ()


def _chosen(
    layout: Layout, setting: str, choice: str | None, usual_names: tuple[str, ...]
) -> int | None:
    """The column that a setting names, or else the one with a usual name."""
    keys = [key(name) for name in layout.names]
    if choice is None:
        found = [c for c, name in enumerate(keys) if name in usual_names[:2]] or [
            c for c, name in enumerate(keys) if name in usual_names
        ]
        if "x" in keys and len(keys) > 2:  # then y is a coordinate
            found = [column for column in found if keys[column] != "y"]
        if len(found) > 1:
            raise TfrawError(
                f"the label could be {' or '.join(layout.names[c] for c in found)}; "
                f"choose with `{setting}`"
            )
        return found[0] if found else None
    if key(choice) in keys:
        return keys.index(key(choice))
    number = {"first": 1, "last": len(keys)}.get(
        choice.lower(), int(choice) if choice.isdecimal() else 0
    )
    if not 1 <= number <= len(keys):
        raise unknown(
            f"`{setting}`",
            choice,
            [*filter(None, layout.names), "first", "last", f"1 to {len(keys)}"],
        )
    return number - 1


def _guess_label(cells: Cells, columns: list[int]) -> int:
    """The one column, of words or at either end, whose values repeat as classes do."""
    counts = {column: Counter(cells.texts[column]) for column in columns if column in cells.texts}
    rows = len(cells.numbers)
    likely = [
        column
        for column, count in counts.items()
        if 2 <= len(count) <= max(2, rows / 2)
        and (
            not cells.layout.numeric[column]
            or all(
                re.fullmatch(r"-?\d+([.,]0*([eE]\+0+)?)?|\d\.\d+[eE]\+0\d", value)
                for value in count
            )
        )
    ]
    if len(columns) > 64:  # a corner pixel is nearly always black, or else takes many values
        likely = [
            c
            for c in likely
            if counts[c].most_common(1)[0][1] < 0.9 * rows
            and not (cells.layout.numeric[c] and len(counts[c]) > 100)
        ] or likely
    likely = [column for column in likely if not _is_prose(cells, column)] or likely
    likely = [column for column in likely if not cells.layout.numeric[column]] or likely
    if len(likely) != 1:
        could_be = (
            f"it could be {' or '.join(map(cells.name, likely))}"
            if likely
            else "none looks like one"
        )
        raise TfrawError(
            f"{cells.path} has no column named label, and {could_be}; "
            f"choose with `label_column=NAME`, or first or last"
        )
    return likely[0]


def _is_prose(cells: Cells, column: int) -> bool:
    if cells.layout.numeric[column]:
        return False
    lengths = [(len(cell), len(cell.split())) for cell in cells.texts[column][:300]]
    is_long = (np.mean(lengths, axis=0) > (25, 2.5)).any()
    return bool(is_long) or key(cells.layout.names[column]) in TEXT_NAMES


def _guess_text(cells: Cells, columns: list[int], like: Preprocessing | None) -> int:
    worded = [column for column in columns if not cells.layout.numeric[column]]
    for names in (like.columns if like else (), TEXT_NAMES[:1], TEXT_NAMES):
        if len(named := [c for c in columns if key(cells.layout.names[c]) in map(key, names)]) == 1:
            return named[0]
    likely = (
        worded if len(worded) == 1 else [column for column in worded if _is_prose(cells, column)]
    )
    if len(likely) != 1:
        could_be = (
            f"it could be {' or '.join(map(cells.name, likely))}" if likely else "none holds any"
        )
        raise TfrawError(
            f"{cells.path} has no column named text, and {could_be}; "
            f"rename one, or in training choose with `text_column`"
        )
    return likely[0]


def _in_order(cells: Cells, columns: list[int], like: Preprocessing | None) -> list[int]:
    """The columns that a run was trained on, found by name wherever they are."""
    if not (like and like.columns and any(cells.layout.names)):
        return _inputs_among(cells, columns)
    places = {key(name): column for column, name in enumerate(cells.layout.names)}
    if len(set(map(key, like.columns))) < len(like.columns):  # repeated names can only go by place
        return columns
    if missing := [name for name in like.columns if key(name) not in places]:
        raise TfrawError(
            f"{cells.path} lacks columns that the model was trained on: {listed(missing)}"
        )
    return [places[key(name)] for name in like.columns]


def _inputs_among(cells: Cells, columns: list[int]) -> list[int]:
    """Pixels in the order of their numbers; features without any remark that never varies."""
    names, numeric = cells.layout.names, cells.layout.numeric
    numbers = [column for column in columns if numeric[column]]
    if len(numbers) >= 64 and all(names[c] and _PIXEL.fullmatch(key(names[c])) for c in numbers):
        return sorted(
            numbers, key=lambda c: [int(digits) for digits in re.findall(r"\d+", names[c])]
        )
    return [c for c in columns if numeric[c] or len(set(cells.texts[c]) - {""}) > 1] or columns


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
