"""What one column of a table holds, judged by itself."""

import re

import numpy as np

from tfraw.data.readers import images
from tfraw.data.readers.tables.cells import Column
from tfraw.data.readers.tables.layout import LABEL_NAMES, TEXT_NAMES, key

ID = re.compile(r"(?i:(.*[ _-]|image|row)?id|index|unnamed: 0|__index_level_0__)|.*[a-z](Id|ID)")
_PIXEL = re.compile(r"(pixel|pix|px|p)?\d*(x\d+)?")
_SPLIT = re.compile(r"(?i)(public|private)?(train(ing)?|test(ing)?|val(id(ation)?)?|dev)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_OTHER_DATE = re.compile(
    rf"(?i)(\d\d?[-/.]\d\d?[-/.]|\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )"
    r"(\d\d){1,2}( [\d:.]+( ?[ap]m)?)?"
)
_WITH_UNIT = re.compile(r"\W{0,3}\d[\d,.\s']{0,20}\D{0,3}")


def content_of(column: Column) -> str:
    """numbers, pixels (an image in each cell), paths (of images), prose or words."""
    if column.is_numeric:
        return "numbers"
    cells = [cell for cell in column.words[column.codes[:300]] if cell] or [""]
    if all(re.fullmatch(r"(\d+ +){63,}\d+", cell) for cell in cells):
        return "pixels"
    if np.mean([cell.lower().endswith(images.SUFFIXES) for cell in cells]) > 0.9:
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
    """Named as one, or a plain count of the rows: in a sorted file, that gives the class away."""
    if ID.fullmatch(column.name):
        return key(column.name) not in LABEL_NAMES
    if not len(column.values) >= len(column.codes) > 2:
        return False
    numbers = column.numbers()
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def may_count_rows(column: Column) -> bool:
    """Whole numbers, all different, that are in order or leave none out: years, or tickets."""
    if column.is_date or not len(column.values) >= len(column.codes) > 2:
        return False
    if not np.isfinite(numbers := column.numbers()).all() or (numbers % 1).any():
        return False
    runs = np.diff(numbers) > 0, np.diff(numbers) < 0, np.diff(np.sort(numbers)) == 1
    return any(run.all() for run in runs)


def has_other_dates(column: Column) -> bool:
    """Whether it holds dates such as 01/02/2024, whose day and month are never guessed."""
    words = [] if column.is_numeric else [word for word in column.words[:300] if word]
    return 2 * sum(bool(_OTHER_DATE.fullmatch(word)) for word in words) > len(words)


def has_units(column: Column) -> bool:
    """Whether it holds measurements, such as 5 cm, $1,200 or (3.5), that are not plain numbers."""
    words = [] if column.is_numeric else [word for word in column.words[:300] if word]
    return len(words) > 10 and sum(bool(_WITH_UNIT.fullmatch(w)) for w in words) > 0.9 * len(words)


def why_no_data(column: Column, is_only_input: bool) -> str | None:
    """Why it is about the file rather than the examples, if it is."""
    if is_empty(column):
        return "empty"
    if is_id(column) and (ID.fullmatch(column.name) or not is_only_input):
        return "an id, or a count of the rows"
    if not column.is_numeric and all(map(_SPLIT.fullmatch, column.counts())):
        return "the file's own split is not used; tfraw draws another"
    return None


def why_no_feature(column: Column) -> str | None:
    if column.is_numeric or has_units(column) or has_other_dates(column):
        return None
    if content_of(column) != "words":
        return "free text"
    if (count := len(column.counts())) < 2:
        return "it never varies"
    return "its words seldom repeat" if count > max(5, len(column.codes) / 2) else None


def could_be_label(column: Column) -> bool:
    is_input = content_of(column) not in ("numbers", "words") or is_wordy(column)
    return (
        not (is_input or column.is_date or has_other_dates(column))
        and column.codes.min() < column.codes.max()
    )


def is_named_as_pixel(column: Column) -> bool:
    return bool(_PIXEL.fullmatch(key(column.name)))


def are_named_as_pixels(columns: list[Column]) -> bool:
    return len(columns) >= 64 and all(map(is_named_as_pixel, columns))


def in_pixel_order(columns: list[Column]) -> list[Column]:
    if not are_named_as_pixels(columns):
        return columns
    return sorted(columns, key=lambda column: [int(n) for n in re.findall(r"\d+", column.name)])
