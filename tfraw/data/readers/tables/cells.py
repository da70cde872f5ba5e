"""A table's columns, and what their cells say: a number, a date, a word or nothing."""

import functools
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from tfraw.data.readers.tables.layout import MISSING
from tfraw.errors import TfrawError, listed

_ISO_DATE = r"^\d{4}(-[01]\d|([-/]\d\d?){2}([T ]\d.*)?)$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 2.500 may be thousands


@dataclass(frozen=True, eq=False)
class Column:
    """Row `i` holds `distinct[codes[i]]`, so each different cell is looked at only once."""

    name: str
    distinct: pa.Array
    codes: np.ndarray
    values: np.ndarray  # of the distinct cells: the number, NaN if missing, or infinity for a word
    is_numeric: bool
    is_date: bool  # if so, its numbers are days since 1970

    @functools.cached_property
    def words(self) -> np.ndarray:
        """The distinct cells, with every kind of missing value as an empty one."""
        return np.where(np.isnan(self.values), "", self.distinct.to_numpy(zero_copy_only=False))

    def counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for code, count in zip(*np.unique(self.codes, return_counts=True), strict=True):
            counts[self.words[code]] = counts.get(self.words[code], 0) + int(count)
        return counts

    def cell(self, row: int) -> str:
        return str(self.distinct[self.codes[row]].as_py())

    def texts(self) -> np.ndarray:
        return np.asarray(self.distinct.to_numpy(zero_copy_only=False)[self.codes], object)

    def numbers(self) -> np.ndarray:
        return self.values[self.codes]

    def matches(self, pattern: str) -> np.ndarray:
        """Whether each row's cell holds a regular expression."""
        return _matches(self.distinct, pattern)[self.codes]


@dataclass(frozen=True)
class Table:
    source: str
    columns: tuple[Column, ...]
    has_header: bool
    row_numbers: np.ndarray  # counted from 1, below the header
    knows_decimal_mark: bool
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, rows: Any) -> Table:
        columns = tuple(replace(column, codes=column.codes[rows]) for column in self.columns)
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def problem(self, column: Column, is_bad: np.ndarray, what: str) -> list[str]:
        """A line that names the first bad cells of a column, if it has any."""
        rows = np.flatnonzero(is_bad)
        cells = [f"{column.cell(r)[:40]!r} in data row {self.row_numbers[r]:,}" for r in rows[:3]]
        more = f" and {len(rows) - 3:,} more" * (len(rows) > 3)
        return [f"column {column.name!r} has {listed(cells)}{more}: {what}"] if cells else []

    def not_numbers(self, columns: list[Column], allows_missing: bool = True) -> list[str]:
        number = "a plain number, with no unit; a thousands separator needs `decimal_mark`"
        problems = []
        for column in columns:
            is_bad = np.isinf(column.values) if allows_missing else ~np.isfinite(column.values)
            what = f"expected {'a date, such as 2024-12-31' if column.is_date else number}"
            problems += self.problem(column, is_bad[column.codes], what) if is_bad.any() else []
        return problems

    def refuse(self, problems: list[str]) -> None:
        """Report all of the problems at once, if there are any."""
        if problems:
            raise TfrawError("\n  ".join([f"in {self.source},", *problems[:20]]))


def table_of(source: str, texts: pa.Table, header: list[str] | None, mark: str | None) -> Table:
    """From dictionary-encoded strings. A given decimal `mark` makes the other one a separator."""
    arrays = [column.combine_chunks() for column in texts.columns]
    cells = [compute.utf8_trim_whitespace(array.dictionary) for array in arrays]
    points, commas = (sum(_decimals_in(each[:1000], m) for each in cells) for m in ".,")
    is_comma = mark == "comma" if mark else commas > points
    columns = []
    for place, (array, distinct) in enumerate(zip(arrays, cells, strict=True)):
        codes = array.indices.to_numpy().astype(np.min_scalar_type(len(distinct)))
        values = _numbers(distinct, is_comma, has_thousands=bool(mark))
        counts = np.bincount(codes, minlength=len(distinct)) * ~np.isnan(values)
        is_numeric = _are_most(np.isfinite(values), counts)
        if is_date := not is_numeric and _are_most(_matches(distinct, _ISO_DATE), counts):
            values = np.where(np.isnan(values), np.nan, list(map(_days, distinct.to_pylist())))
        name = (header and header[place]) or str(place + 1)
        columns.append(Column(name, distinct, codes, values, is_numeric or is_date, is_date))
    rows = 1 + np.arange(len(texts))
    return Table(source, tuple(columns), bool(header), rows, bool(mark or points or commas))


def _are_most(is_of_kind: np.ndarray, counts: np.ndarray) -> bool:
    """If so, the other cells are reported as slips; a few numbers among words are just words."""
    return bool(counts[is_of_kind].sum() > 4 * counts[~is_of_kind].sum())


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(compute.match_substring_regex(cells, pattern), bool)


def _decimals_in(cells: pa.Array, mark: str) -> int:
    """How many of the cells can only be numbers with this decimal mark."""
    is_decimal = _matches(cells, rf"^[-+]?\d*\{mark}\d+([eE][-+]?\d+)?$")
    return int(np.count_nonzero(is_decimal & ~_matches(cells, _EITHER_MARK)))


def _numbers(cells: pa.Array, is_comma: bool, has_thousands: bool) -> np.ndarray:
    mark, other = ",." if is_comma else ".,"
    separator = f"[{other} '\u00a0\u202f]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+)" if has_thousands else r"\d+"
    is_number = _matches(cells, rf"^[-+]?({whole}(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?$")
    is_missing = compute.is_in(compute.utf8_lower(cells), pa.array(MISSING))
    plain = compute.replace_substring_regex(cells, separator, "") if has_thousands else cells
    plain = compute.replace_substring(plain, ",", ".") if is_comma else plain
    normalized = compute.if_else(is_number, plain, compute.if_else(is_missing, "nan", "inf"))
    values = normalized.cast(pa.float64()).to_numpy()
    return np.where(np.abs(values) > np.finfo(np.float32).max, np.inf, values)


def _days(cell: str) -> float:
    """Since 1970, of a date that has its year first. A month stands for its first day."""
    if not (found := re.fullmatch(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?(.*)", cell)):
        return np.inf
    year, month, day, time = found.groups("1")
    try:
        moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time}")
    except ValueError:
        return np.inf
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400
