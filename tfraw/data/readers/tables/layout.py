"""Work out how a table was saved, from its first rows: the separator, any title, and the header."""

import csv
import io
import itertools
import re
from collections import Counter
from typing import Any, NamedTuple

LABEL_NAMES = ("label", "labels", "target", "species", "sentiment", "digit", "y", "classid")
WEAK_LABEL_NAMES = ("class", "category")  # as often the names of features
TEXT_NAMES = ("text", "review", "sentence", "tweet", "message", "comment", "content", "body")
GAPS = ("", "na", "n/a", "nan", "null", "?", "-", "#n/a", "<na>", "nat")
NO_SEPARATOR = "\x1f"
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")


class Layout(NamedTuple):
    separator: str
    quotes: bool  # whether a quotation mark at the start of a cell opens a quoted cell
    skipped_lines: int  # before the first row of data
    header: list[str] | None
    width: int
    titles: int  # rows above the header


def key(name: str) -> str:
    """A column's name, as it is compared."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def sniff(head: str, known_names: tuple[str, ...] = (), is_plain: bool = False) -> Layout:
    """`known_names` give a header away. A table that `is_plain` has commas, and a header on top."""
    csv.field_size_limit(max(csv.field_size_limit(), len(head)))
    # The comma is last, since it may be the decimal mark of one of the others.
    separator = "," if is_plain else max("\t;|,", key=lambda each: _regularity(_rows(head, each)))
    # Tab-separated corpora are often written with no quoting at all, stray quotation marks and all.
    quotes = separator != "\t" or _is_well_quoted(head)
    if _regularity(rows := _rows(head, separator, quotes)) <= 0.5:
        separator, rows = NO_SEPARATOR, _rows(head, NO_SEPARATOR)  # its commas are part of a text
    width = _width(rows)
    whole = [row for row in rows if len(row[2]) == width]
    known = {
        key(n)
        for n in (*LABEL_NAMES, *WEAK_LABEL_NAMES, *TEXT_NAMES, *known_names)
        if not n.isdecimal()
    }
    named = (row for row in whole[:10] if _names_columns(row[2], whole, known))
    filled = (row for row in whole if sum(map(bool, row[2])) >= min(2, width))
    first = rows[0] if is_plain else next(itertools.chain(named, filled, whole))
    body = [cells for start, _, cells in whole if start > first[0]]
    has_header = is_plain or _names_columns(first[2], whole, known) or _is_header(first[2], body)
    header = first[2] if has_header else None
    return Layout(
        separator, quotes, first[1] if has_header else first[0], header, width, rows.index(first)
    )


def is_table(head: str) -> bool:
    return is_spaced(head) or max(_regularity(_rows(head, each, False)) for each in "\t;|,") > 0.9


def is_spaced(head: str) -> bool:
    """Whether runs of spaces separate the cells. Words with spaces between them are a text."""
    rows = [line.split() for line in head.splitlines()[:50] if line.strip()]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cells in rows for cell in cells)
    is_regular = len(set(map(len, rows[1:-1]))) == 1 and len(rows[1]) > 1
    return is_regular and numbers > 0.45 * sum(map(len, rows)) and not re.search(r"[;|,]", head)


def _rows(head: str, separator: str, quotes: bool = True) -> list[tuple[int, int, list[str]]]:
    """The first rows that hold anything, each with the number of lines before it and to its end."""
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, quoting=quoting)
    rows, before = [], 0
    for cells in itertools.islice(reader, 300):
        if any(cells := [cell.strip() for cell in cells]):
            rows.append((before, reader.line_num, cells))
        before = reader.line_num
    return rows or [(0, 0, [])]


def _is_well_quoted(head: str) -> bool:
    try:
        rows = list(csv.reader(io.StringIO(head, newline=""), delimiter="\t", strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and len(head) >= 400_000  # only the sample ended
    return not any("\t" in cell and "\n" in cell for cells in rows for cell in cells)


def _width(rows: list[tuple[int, int, list[str]]]) -> int:
    return max(Counter(len(row[2]) for row in rows).items(), key=lambda pair: pair[::-1])[0]


def _regularity(rows: list[tuple[int, int, list[str]]]) -> float:
    """The share of rows that have the usual number of cells, if that is more than one."""
    width = _width(rows)
    return sum(len(row[2]) == width for row in rows) / len(rows) if width > 1 else 0


def _names_columns(top: list[str], rows: list[tuple[int, int, list[str]]], known: set[str]) -> bool:
    """Whether a row has a known name. A class called "y" is among numbers, or comes again."""
    others = [cells for *_, cells in rows if cells != top]
    has_decimals = any(_NUMBER.fullmatch(cell) and not cell.isdecimal() for cell in top)
    names = known & set(map(key, top)) - ({"y"} if any(map(str.isdecimal, top)) else set())
    return bool(names) and not has_decimals and not _recurs(top, others)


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
        if name.lower() not in GAPS and _is_numeric([c for c in cells if c.lower() not in GAPS])
    ]
    if not over_numbers:
        is_short = all(len(cell.split()) <= 3 for cell in top)
        return len(top) > 1 and bool(body) and is_short and not _recurs(top, body)
    # One word among numbers is a slip in the first row, unless those count up, as years do.
    numbers = [name for name in over_numbers if _NUMBER.fullmatch(name)]
    is_counted = all(map(str.isdecimal, numbers)) and numbers == sorted(set(numbers), key=int)
    return len(numbers) < len(over_numbers) and (is_counted or 2 * len(numbers) < len(over_numbers))


def _is_numeric(cells: list[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)
