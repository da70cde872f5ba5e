"""Decide what each column of a table is: the label, the text, an id or an input."""

import re
from collections import Counter

import numpy as np

from tfraw.data.dataset import Preprocessing
from tfraw.data.readers.tables.table_cells import Cells
from tfraw.data.readers.tables.table_layout import TEXT_NAMES, Layout, key
from tfraw.errors import TfrawError, listed, unknown

# A row's id says nothing about its class, except in a sorted file, where it gives the class away.
_ID = re.compile(r"(?i:(.*[ _-]|image|row)?id|index|unnamed: 0)|.*[a-z](Id|ID)")
_WHOLE_NUMBER = re.compile(r"-?\d+([.,]0*([eE]\+0+)?)?|\d\.\d+[eE]\+0\d")  # 7, 7.0, or 1.2e+01
_PIXEL = re.compile(r"(pixel|pix|px|p)?\d*(x\d+)?")


def are_pixels(layout: Layout, columns: list[int]) -> bool:
    """Whether the columns are named as pixels are, or not at all."""
    return all(_PIXEL.fullmatch(key(layout.names[column])) for column in columns)


def ids(layout: Layout) -> list[int]:
    is_unnamed_index = any(layout.names) and not layout.names[0] and layout.numeric[0]
    return [
        c
        for c, name in enumerate(layout.names)
        if _ID.fullmatch(name) or (c == 0 and is_unnamed_index)
    ]


def names_of(layout: Layout, columns: list[int]) -> tuple[str, ...]:
    return tuple(layout.names[column] for column in columns) if any(layout.names) else ()


def chosen(
    layout: Layout, setting: str, choice: str | None, usual_names: tuple[str, ...]
) -> int | None:
    """The column that a setting names, or else the one with a usual name."""
    keys = [key(name) for name in layout.names]
    if choice is None:
        found = [column for column, name in enumerate(keys) if name in usual_names]
        found = [column for column in found if keys[column] in usual_names[:2]] or found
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
    ends = {"first": 1, "last": len(keys)}
    number = int(choice) if choice.isdecimal() else ends.get(choice.lower(), 0)
    if not 1 <= number <= len(keys):
        known = [*filter(None, layout.names), *ends, f"1 to {len(keys)}"]
        raise unknown(f"`{setting}`", choice, known)
    return number - 1


def guess_label(cells: Cells, columns: list[int], like: Preprocessing | None) -> int:
    """The one column, of words or at either end, whose values repeat as classes do."""
    if like and like.columns:  # or simply the one that the model does not take
        others = [c for c in columns if key(cells.layout.names[c]) not in map(key, like.columns)]
        if len(others) == 1:
            return others[0]
    counts = {column: Counter(cells.texts[column]) for column in columns if column in cells.texts}
    rows, numeric = len(cells.numbers), cells.layout.numeric

    def repeats_as_classes_do(column: int) -> bool:
        is_discrete = not numeric[column] or all(map(_WHOLE_NUMBER.fullmatch, counts[column]))
        return is_discrete and 2 <= len(counts[column]) <= max(2, rows / 2)

    def could_be_corner_pixel(column: int) -> bool:
        """It is nearly always black, or else takes many values."""
        is_varied = numeric[column] and len(counts[column]) > 100
        return len(columns) > 64 and (is_varied or max(counts[column].values()) >= 0.9 * rows)

    likely = list(filter(repeats_as_classes_do, counts))
    likely = [column for column in likely if not could_be_corner_pixel(column)] or likely
    likely = [column for column in likely if not is_prose(cells, column)] or likely
    ends = [c for c in likely if not cells.layout.numeric[c] and c in (columns[0], columns[-1])]
    likely = ends if len(ends) == sum(not cells.layout.numeric[c] for c in likely) == 1 else likely
    if len(likely) != 1:
        raise TfrawError(
            f"{cells.path} has no column named label, and {_candidates(cells, likely)}; "
            "choose with `label_column=NAME`, or first or last"
        )
    return likely[0]


def is_prose(cells: Cells, column: int) -> bool:
    if cells.layout.numeric[column]:
        return False
    lengths = [(len(cell), len(cell.split())) for cell in cells.texts[column][:300]]
    is_long = (np.mean(lengths, axis=0) > (25, 2.5)).any()
    return bool(is_long) or key(cells.layout.names[column]) in TEXT_NAMES


def guess_text(cells: Cells, columns: list[int], like: Preprocessing | None) -> int:
    worded = [column for column in columns if not cells.layout.numeric[column]]
    for names in (like.columns if like else (), TEXT_NAMES[:1], TEXT_NAMES):
        if len(named := [c for c in columns if key(cells.layout.names[c]) in map(key, names)]) == 1:
            return named[0]
    likely = [column for column in worded if len(worded) == 1 or is_prose(cells, column)]
    if len(likely) != 1:
        raise TfrawError(
            f"{cells.path} has no column named text, and {_candidates(cells, likely)}; "
            "rename one, or in training choose with `text_column`"
        )
    return likely[0]


def _candidates(cells: Cells, columns: list[int]) -> str:
    names = " or ".join(map(cells.name, columns))
    return f"it could be {names}" if names else "none looks like one"


def inputs_in_order(cells: Cells, columns: list[int], like: Preprocessing | None) -> list[int]:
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
    if len(numbers) >= 64 and any(names) and are_pixels(cells.layout, numbers):
        return sorted(
            numbers, key=lambda c: [int(digits) for digits in re.findall(r"\d+", names[c])]
        )
    return [c for c in columns if numeric[c] or len(set(cells.texts[c]) - {""}) > 1] or columns
