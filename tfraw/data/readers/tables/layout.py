"""Work out how a table was saved, from its first rows: separator, title, header, decimal mark."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tfraw.data.encoders import tokens
from tfraw.errors import TfrawError

LABEL_NAMES = (
    *("label", "labels"),  # these win over the others
    *("class", "target", "category", "sentiment", "species", "digit", "y"),
)
TEXT_NAMES = ("text", "review", "sentence", "tweet", "message", "comment", "content", "body")
LONGEST_ROW = 2**24  # bytes
_SEPARATORS = "\t;|,"  # the comma is last, since it may be the decimal mark of one of the others
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,(\d{1,2}|\d{4,})([eE].*)?|-?0,\d+")  # 1,234 could be either
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|nan|NaN|NA|N/A|null|")


@dataclass(frozen=True)
class Layout:
    separator: str
    quotes: bool  # whether a quotation mark at the start of a cell opens a quoted cell
    skipped_lines: int  # before the first row of data
    names: tuple[str, ...]  # empty strings without a header
    numeric: tuple[bool, ...]  # of each column
    decimal: str


def key(name: str) -> str:
    """A column's name, as it is compared."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def sniff(path: Path, known_names: tuple[str, ...] = ()) -> Layout:
    """`known_names` are columns that the user or the run has named; they give a header away."""
    with tokens.decoding(path), path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines(400_000)
        head = "".join(lines + file.readlines(4 * len(lines[0])) if lines else ())
    if "\0" in head:
        raise TfrawError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
    csv.field_size_limit(max(csv.field_size_limit(), len(head)))
    readings = {separator: _rows(head, separator, True) for separator in _SEPARATORS}
    separator = max(readings, key=lambda separator: _regularity(readings[separator]))
    # Tab-separated corpora are often written with no quoting at all, stray quotation marks and all.
    quotes = separator != "\t" or _is_well_quoted(head, separator)
    rows = readings[separator] if quotes else _rows(head, separator, False)
    if not rows:
        raise TfrawError(f"{path} is empty")
    width = _width(rows) if _regularity(rows) > 0.5 else 1
    if width == 1:  # one column, so whatever looked like a separator is part of a text
        separator, rows = "\x1f", _rows(head, "\x1f", True)

    # A title has fewer cells than the table, or is padded out with empty ones.
    known = {
        key(name) for name in (*LABEL_NAMES, *TEXT_NAMES, *known_names) if not name.isdecimal()
    }
    whole = [
        i
        for i, (_, cells) in enumerate(rows)
        if len(cells) == width and sum(map(bool, cells)) >= min(2, width)
    ]
    named = [i for i in whole[:10] if _names_columns(rows, i, known)]
    first = (named or whole or [0])[0]
    top, body = rows[first][1], [cells for _, cells in rows[first + 1 :] if len(cells) == width]
    numeric = tuple(_is_numeric(column) for column in zip(*body or [top], strict=True))
    has_header = bool(named) or _is_header(top, numeric, _recurs(rows, first))
    if has_header and not body:
        raise TfrawError(f"{path} has a header and no rows under it")
    numbers = [
        cell for cells in body for cell, is_number in zip(cells, numeric, strict=True) if is_number
    ]
    decimal = "," if any(map(_DECIMAL_COMMA.fullmatch, numbers)) else "."
    skipped = rows[first + 1][0] if has_header else rows[first][0]
    names = tuple(top) if has_header else ("",) * width
    return Layout(separator, quotes, skipped, names, numeric, decimal)


def _rows(head: str, separator: str, quotes: bool) -> list[tuple[int, list[str]]]:
    """The first rows that hold anything, each with the number of lines before it."""
    reader = csv.reader(
        io.StringIO(head, newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    rows, before = [], 0
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            rows.append((before, cells))
        before = reader.line_num
        if len(rows) == 300:
            break
    return rows


def _is_well_quoted(head: str, separator: str) -> bool:
    try:
        list(csv.reader(io.StringIO(head, newline=""), delimiter=separator, strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and len(head) >= 400_000  # only the sample ended
    return True


def _width(rows: list[tuple[int, list[str]]]) -> int:
    return max(Counter(len(cells) for _, cells in rows).items(), key=lambda pair: pair[::-1])[0]


def _regularity(rows: list[tuple[int, list[str]]]) -> float:
    """The share of rows that have the usual number of cells, if that is more than one."""
    width = _width(rows) if rows else 1
    return sum(len(cells) == width for _, cells in rows) / len(rows) if width > 1 else 0


def _is_numeric(column: tuple[str, ...]) -> bool:
    return any(column) and sum(bool(_NUMBER.fullmatch(cell)) for cell in column) > 0.8 * len(column)


def _names_columns(rows: list[tuple[int, list[str]]], index: int, known: set[str]) -> bool:
    """Whether a row has a known name. A class may be called "target" too, but then it recurs."""
    others = [row for row in rows if row is rows[index] or row[1] != rows[index][1]]
    is_named = bool(known & set(map(key, rows[index][1])))
    return is_named and not _recurs(others, others.index(rows[index]))


def _recurs(rows: list[tuple[int, list[str]]], index: int) -> bool:
    """Whether a word of this row comes again in its column, as a label does and a name does not."""
    words = {(i, cell) for i, cell in enumerate(rows[index][1]) if not _NUMBER.fullmatch(cell)}
    return any(words & set(enumerate(cells)) for _, cells in rows[index + 1 :])


def _is_header(top: list[str], numeric: tuple[bool, ...], recurs: bool) -> bool:
    filled = [cell for cell in top if cell]
    if len(top) > 3 and filled == [str(number) for number in range(len(filled))]:
        return True  # the column numbers that pandas writes
    if any(numeric):
        return any(
            is_number and not _NUMBER.fullmatch(cell)
            for cell, is_number in zip(top, numeric, strict=True)
        )
    return len(top) > 1 and not recurs and all(len(cell.split()) <= 3 for cell in top)
