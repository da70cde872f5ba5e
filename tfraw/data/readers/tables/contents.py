"""What one column of a table holds, judged by itself."""

import re

import numpy as np

from tfraw.data.readers import pictures
from tfraw.data.readers.tables.cells import Column
from tfraw.data.readers.tables.layout import LABEL_NAMES, TEXT_NAMES, key

ID = re.compile(r"(?i:(.*[ _-]|image|row)?id|index|unnamed: 0)|.*[a-z](Id|ID)")
_PIXEL = re.compile(r"(pixel|pix|px|p)?\d*(x\d+)?")
_WITH_UNIT = re.compile(r"[-+$€£]?\d[\d,.\s']{0,15}\s?(%|[$€£]|[a-zA-Z°]{1,3})?")


def content_of(column: Column) -> str:
    """numbers, pixels (a picture in each cell), paths (of pictures), prose or words."""
    if column.is_numeric:
        return "numbers"
    cells = [cell for cell in column.words[column.codes[:300]] if cell] or [""]
    if all(re.fullmatch(r"(\d+ +){63,}\d+", cell) for cell in cells):
        return "pixels"
    if np.mean([cell.lower().endswith(pictures.SUFFIXES) for cell in cells]) > 0.9:
        return "paths"
    is_varied = len(set(cells)) > min(20, len(cells) / 2)
    return (
        "prose" if key(column.name) in TEXT_NAMES or (is_wordy(column) and is_varied) else "words"
    )


def is_wordy(column: Column) -> bool:
    sizes = [(len(cell), len(cell.split())) for cell in column.words[column.codes[:300]] if cell]
    return bool(sizes and (np.mean(sizes, axis=0) > (25, 2.5)).any())


def is_empty(column: Column) -> bool:
    return bool(np.isnan(column.values).all() or np.isnan(column.numbers()).all())


def is_id(column: Column) -> bool:
    """Named as one, or counting the rows: in a sorted file, that gives the class away."""
    if ID.fullmatch(column.name):
        return key(column.name) not in LABEL_NAMES
    rows = len(column.codes)
    if not len(column.values) >= rows >= 10 or not np.isfinite(numbers := column.numbers()).all():
        return False
    steps = np.diff(numbers)
    span = 2 * rows if (steps > 0).all() or (steps < 0).all() else rows  # rows may be deleted
    return bool(not (numbers % 1).any() and np.ptp(numbers) < span and len(set(numbers)) == rows)


def has_units(column: Column) -> bool:
    """Whether it holds measurements, such as 5 cm or $1,200, that are not plain numbers."""
    words = [] if column.is_numeric else [word for word in column.words[:300] if word]
    return len(words) > 10 and sum(bool(_WITH_UNIT.fullmatch(w)) for w in words) > 0.9 * len(words)


def why_no_feature(column: Column) -> str | None:
    if column.is_numeric or has_units(column):
        return None
    if content_of(column) != "words":
        return "free text"
    if (count := len(column.counts())) < 2:
        return "it never varies"
    return "its words seldom repeat" if count > max(5, len(column.codes) / 2) else None


def repeats(column: Column, is_wide: bool) -> bool:
    """Whether it repeats as classes do. A corner pixel is nearly always black, or varies much."""
    rows, is_whole = len(column.codes), not (column.values[np.isfinite(column.values)] % 1).any()
    most = min(max(2, rows / 2), (100 if is_wide else 30) if column.is_numeric else np.inf)
    if (column.is_numeric and not is_whole) or len(column.values) > 10 * most:
        return False
    counts = column.counts()
    is_corner = is_wide and column.is_numeric and max(counts.values()) >= 0.9 * rows
    return 2 <= len(counts) <= most and not is_corner and content_of(column) in ("numbers", "words")


def are_named_as_pixels(columns: list[Column]) -> bool:
    return len(columns) >= 64 and all(_PIXEL.fullmatch(key(column.name)) for column in columns)


def in_pixel_order(columns: list[Column]) -> list[Column]:
    if not are_named_as_pixels(columns):
        return columns
    return sorted(columns, key=lambda column: [int(n) for n in re.findall(r"\d+", column.name)])
