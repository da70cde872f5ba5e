"""Work out how a table was saved, from its first rows: the separator, any title, and the header."""

import csv
import io
import itertools
import math
import re
from collections import Counter
from typing import Any, NamedTuple

LABEL_NAMES = ("label", "labels", "target", "species", "sentiment", "digit", "y", "classid")
TEXT_NAMES = ("text", "review", "sentence", "tweet", "message", "comment", "content", "body")
_USUAL_NAMES = (*LABEL_NAMES, *TEXT_NAMES, "class", "category")
MISSING = ("", "na", "n/a", "nan", "null", "?", "-", "#n/a", "<na>", "nat")
NO_SEPARATOR = "\x1f"
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")


class Layout(NamedTuple):
    separator: str
    quotes: bool  # whether a quotation mark at the start of a cell opens a quoted cell
    skipped_lines: int  # before the first row of data
    header: list[str] | None
    width: int
    titles: int  # rows above the header


class _Row(NamedTuple):
    start: int  # the number of lines before it
    end: int
    cells: list[str]


def key(name: str) -> str:
    """A column's name, as it is compared."""
    return re.sub(r"[\s\ufeff_-]+", "", name).casefold()


def sniff(
    head: str, known_names: tuple[str, ...], separator: str | None, has_header: bool | None
) -> Layout:
    """What is not given is found. `known_names` give a header away."""
    # The comma is last, since it may be the decimal mark of one of the others.
    found = separator or max("\t;|,", key=lambda each: _regularity(_rows(head, each)))
    # Tab-separated corpora are often written with no quoting at all, stray quotation marks and all.
    quotes = found != "\t" or _is_well_quoted(head)
    if _regularity(rows := _rows(head, found, quotes)) <= 0.5:
        found, rows = NO_SEPARATOR, _rows(head, NO_SEPARATOR)  # its commas are part of a text
    width = _width(rows)
    whole = [row for row in rows if len(row.cells) == width]
    known = {key(n) for n in (*_USUAL_NAMES, *known_names) if not n.isdecimal()}
    named = [r for r in whole[:10] if has_header is not False and _has_name(r.cells, whole, known)]
    filled = (row for row in whole if sum(map(bool, row.cells)) >= min(2, width))
    first = next(itertools.chain(named, filled, whole))
    if has_header is None:
        body = [row.cells for row in whole if row.start > first.start]
        has_header = bool(named) or _is_header(first.cells, body)
    header, skipped = (first.cells, first.end) if has_header else (None, first.start)
    return Layout(found, quotes, skipped, header, width, rows.index(first))


def plain(head: str) -> Layout:
    """Of a table with commas, and a header on top."""
    _, end, names = _rows(head, ",")[0]
    return Layout(",", True, end, names, len(names), 0)


def is_table(head: str) -> bool:
    return is_spaced(head) or max(_regularity(_rows(head, each, False)) for each in "\t;|,") > 0.9


def has_tabs_in_every_row(head: str) -> bool:
    """If so, the spaces in a header's names separate nothing."""
    rows = _rows(head, "\t", quotes=False)
    return _regularity(rows) == 1 and len(rows[-1].cells) == len(" ".join(rows[-1].cells).split())


def is_spaced(head: str) -> bool:
    """Whether runs of spaces separate the cells. Words with spaces between them are a text."""
    rows = [line.split() for line in head.splitlines()[:50] if line.strip()]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cells in rows for cell in cells)
    is_regular = len(set(map(len, rows[1:-1]))) == 1 and len(rows[1]) > 1
    return is_regular and numbers > 0.45 * sum(map(len, rows)) and not re.search(r"[;|,]", head)


def _rows(head: str, separator: str, quotes: bool = True) -> list[_Row]:
    """The first rows that hold anything."""
    csv.field_size_limit(max(csv.field_size_limit(), len(head)))
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, quoting=quoting)
    rows, before = [], 0
    for cells in itertools.islice(reader, 300):
        if any(cells := [cell.strip() for cell in cells]):
            rows.append(_Row(before, reader.line_num, cells))
        before = reader.line_num
    return rows or [_Row(0, 0, [])]


def _is_well_quoted(head: str) -> bool:
    try:
        rows = list(csv.reader(io.StringIO(head, newline=""), delimiter="\t", strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and len(head) >= 400_000  # only the sample ended
    return not any("\t" in cell and "\n" in cell for cells in rows for cell in cells)


def _width(rows: list[_Row]) -> int:
    return max(Counter(len(row.cells) for row in rows).items(), key=lambda pair: pair[::-1])[0]


def _regularity(rows: list[_Row]) -> float:
    """The share of rows that have the usual number of cells, if that is more than one."""
    width = _width(rows)
    return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0


def _has_name(top: list[str], rows: list[_Row], known: set[str]) -> bool:
    """Whether a row has a known name. A class called "y" is among numbers, or comes again."""
    names = known & set(map(key, top)) - ({"y"} if any(map(_NUMBER.fullmatch, top)) else set())
    return bool(names) and not _recurs(top, [row.cells for row in rows if row.cells != top])


def _recurs(top: list[str], body: list[list[str]]) -> bool:
    """Whether a word of this row comes again in its column, as a label does and a name does not."""
    words = {
        (place, cell) for place, cell in enumerate(top) if cell and not _NUMBER.fullmatch(cell)
    }
    return any(words & set(enumerate(cells)) for cells in body)


def _is_header(top: list[str], body: list[list[str]]) -> bool:
    filled = [cell for cell in top if cell]
    if len(top) > 3 and filled == [str(number) for number in range(len(filled))]:
        return True  # the column numbers that pandas writes
    over_numbers = [
        name
        for name, *cells in zip(top, *body, strict=True)
        if name.lower() not in MISSING
        and _is_numeric([c for c in cells if c.lower() not in MISSING])
    ]
    if not over_numbers:
        is_short = all(len(cell.split()) <= 3 for cell in top)
        return len(top) > 1 and bool(body) and is_short and not _recurs(top, body)
    numbers = [name for name in over_numbers if _NUMBER.fullmatch(name)]
    if 2 * len(numbers) < len(over_numbers):
        return True
    # One word among numbers is a slip in the first row, unless those count up, as years do.
    has_word = len(numbers) < len(over_numbers)
    if has_word and all(map(str.isdecimal, numbers)):
        return numbers == sorted(set(numbers), key=int)
    # Wavelengths go up in even steps, and the word beside them is no class.
    has_word |= len(over_numbers) < len(filled) and not _recurs(top, body)
    return has_word and _are_evenly_spaced(numbers)


def _are_evenly_spaced(cells: list[str]) -> bool:
    values = [float(c.replace(",", ".")) for c in cells if re.fullmatch(r"\d+([.,]\d+)?", c)]
    steps = [after - before for before, after in itertools.pairwise(values)]
    return len(steps) > 3 and all(0.5 < step / (steps[0] or math.inf) < 2 for step in steps)


def _is_numeric(cells: list[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)
