"""Read a table's cells with Arrow. Workbooks and DataFrames take the same way, as CSV in memory."""

import csv
import functools
import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine
from pyarrow import compute
from pyarrow import csv as arrow_csv

from tfraw import memory
from tfraw.data.dataset import Caution
from tfraw.data.encoders import tokens
from tfraw.data.readers.sources import WORKBOOKS
from tfraw.data.readers.tables import layout as layouts
from tfraw.errors import TfrawError, listed

_LONGEST_ROW = 2**24  # bytes
_DECIMAL_COMMA = r"^([-+]?\d*,(\d{1,2}|\d{4,})([eE].*)?|-?0,\d+)$"  # 1,234 could be either


@dataclass(frozen=True, eq=False)
class Column:
    """Row `i` holds `distinct[codes[i]]`, so each different cell is looked at only once."""

    name: str
    distinct: pa.Array
    codes: np.ndarray
    values: np.ndarray  # of the distinct cells: the number, NaN for a gap, or infinity for a word
    is_numeric: bool

    @functools.cached_property
    def words(self) -> np.ndarray:
        """The distinct cells, with every kind of gap as an empty one."""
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


@dataclass(frozen=True)
class Table:
    source: str
    columns: tuple[Column, ...]
    has_header: bool
    row_numbers: np.ndarray  # counted from 1, below the header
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

    def not_numbers(self, columns: list[Column], allows_gaps: bool = True) -> list[str]:
        what = "expected a plain number, with no unit or thousands separator"
        problems = []
        for column in columns:
            is_bad = np.isinf(column.values) if allows_gaps else ~np.isfinite(column.values)
            problems += self.problem(column, is_bad[column.codes], what) if is_bad.any() else []
        return problems

    def refuse(self, problems: list[str]) -> None:
        """Report all of the problems at once, if there are any."""
        if problems:
            raise TfrawError("\n  ".join([f"in {self.source},", *problems[:20]]))


def read(given: Any, encoding: str | None, known_names: tuple[str, ...]) -> Table:
    """A file, or a DataFrame."""
    if not isinstance(given, Path):
        text = given.to_csv(index=False, header=list(map(str, given.columns)))
        return _of_text("the DataFrame", text, is_plain=True)
    if given.suffix.lower() in WORKBOOKS:
        return _of_text(str(given), _sheet_as_csv(given), known_names)
    memory.require_for_data(given.stat().st_size, str(given), "save fewer rows, or an .npz")
    if layouts.is_spaced(head := tokens.read_head(given, encoding)):
        lines = tokens.read_file(given, encoding).splitlines()
        return _of_text(str(given), "\n".join("\t".join(n.split()) for n in lines), known_names)
    return _parsed(str(given), str(given), encoding, layouts.sniff(head, known_names))


def of_rows(names: tuple[str, ...], rows: np.ndarray) -> Table:
    if rows.shape[1] != len(names):
        raise TfrawError(f"a row has {rows.shape[1]} cells; expected {listed(names, 30)}")
    csv.writer(text := io.StringIO()).writerows([names, *rows.tolist()])
    return _of_text("the array", text.getvalue(), is_plain=True)


def _of_text(name: str, text: str, known: tuple[str, ...] = (), is_plain: bool = False) -> Table:
    layout = layouts.sniff(text[:4_000_000], known, is_plain)
    return _parsed(name, io.BytesIO(text.encode()), None, layout)


def _sheet_as_csv(path: Path) -> str:
    try:
        book = python_calamine.CalamineWorkbook.from_path(path)
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        ]
    except python_calamine.CalamineError as error:
        raise TfrawError(f"cannot read {path} as a workbook: {error}") from None
    if (count := sum(map(bool, sheets))) > 1:
        raise TfrawError(f"{path} has {count} sheets with cells; save the table's sheet alone")
    writer = csv.writer(text := io.StringIO())
    for row in max(sheets, key=len):  # a workbook keeps even whole numbers as floats
        writer.writerow(str(c).removesuffix(".0") if isinstance(c, float) else c for c in row)
    return text.getvalue()


def _parsed(name: str, source: Any, encoding: str | None, layout: layouts.Layout) -> Table:
    if not layout.width:
        raise TfrawError(f"{name} is empty")
    ragged = []

    def skip_if_empty(row: Any) -> str:
        ragged.extend([row] if row.text.strip(f' \t"{layout.separator}') else [])
        return "error" if ragged else "skip"

    names = [str(number) for number in range(layout.width)]
    try:
        parsed = arrow_csv.read_csv(
            source,
            arrow_csv.ReadOptions(
                column_names=names,
                skip_rows=layout.skipped_lines,
                block_size=_LONGEST_ROW,
                encoding=encoding or "utf8",
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if layout.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=layout.width > 1,
                invalid_row_handler=skip_if_empty,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
            ),
        )
    except (pa.ArrowInvalid, UnicodeError) as error:
        cause = tokens.NOT_UTF8 if "UTF8" in str(error) else str(error)
        if ragged:
            cause = (
                f"it has {layout.width} columns, and this row has {ragged[0].actual_columns}: "
                f"{ragged[0].text[:80]!r}; mend it, and quote any text that holds the separator"
            )
        elif "straddl" in cause or "Empty CSV" in cause or "Could not skip" in cause:
            cause = f"it has no rows, or one of more than {_LONGEST_ROW:,} bytes, the limit"
        raise TfrawError(f"cannot read {name}: {cause}") from None
    return _without_other_rows(name, _columns(parsed, layout), layout)


def _columns(parsed: pa.Table, layout: layouts.Layout) -> tuple[Column, ...]:
    arrays = [column.combine_chunks() for column in parsed.columns]
    cells = [compute.utf8_trim_whitespace(array.dictionary) for array in arrays]
    commas = (np.mean(compute.match_substring_regex(c, _DECIMAL_COMMA)) for c in cells if len(c))
    decimal = "," if any(share > 0.3 for share in commas) else "."
    columns = []
    for place, (array, distinct) in enumerate(zip(arrays, cells, strict=True)):
        name = (layout.header and layout.header[place]) or str(place + 1)
        codes = array.indices.to_numpy().astype(np.min_scalar_type(len(distinct)))
        values, counts = _values(distinct, decimal), np.bincount(codes, minlength=len(distinct))
        is_numeric = counts[np.isfinite(values)].sum() > 4 * counts[np.isinf(values)].sum()
        columns.append(Column(name, distinct, codes, values, bool(is_numeric)))
    return tuple(columns)


def _without_other_rows(name: str, columns: tuple[Column, ...], layout: layouts.Layout) -> Table:
    """The table without the rows that are no examples, each kind of which is counted."""
    count = len(columns[0].codes)

    def rows_of(cells: list[str]) -> np.ndarray:
        matches = np.ones(count, bool)
        for column, cell in zip(columns, cells, strict=False):
            if matches.any():
                matches &= np.asarray(compute.equal(column.distinct, cell))[column.codes]
        return matches

    others = {"empty rows": rows_of([""] * layout.width)}
    if layout.width == 1:  # an empty line is an empty text, unless it only ends the file
        others["empty rows"] = np.logical_and.accumulate(others["empty rows"][::-1])[::-1]
    elif layout.header and not all(cell.isdecimal() for cell in layout.header if cell):
        others["repeats of the header"] = rows_of(layout.header)
    totals = rows_of(["Total"]) | rows_of(["TOTAL"])
    if totals.sum() == 1 and layout.width > 2:
        others["totals"] = totals & (np.arange(count) == np.flatnonzero(~others["empty rows"])[-1])
    counts = {"title rows": layout.titles, **{what: rows.sum() for what, rows in others.items()}}
    notes = tuple(Caution(f"passed over {what}: {n:,}") for what, n in counts.items() if n)
    table = Table(name, columns, bool(layout.header), 1 + np.arange(count), notes)
    if (is_other := np.any(list(others.values()), axis=0)).all():
        raise TfrawError(f"{name} has a header and no rows under it")
    return table[~is_other] if is_other.any() else table


def _values(cells: pa.Array, decimal: str) -> np.ndarray:
    is_number = compute.match_substring_regex(
        cells, rf"^[-+]?(\d+\{decimal}?\d*|\{decimal}\d+)([eE][-+]?\d+)?$"
    )
    is_gap = compute.is_in(compute.utf8_lower(cells), pa.array(layouts.GAPS))
    spelt = compute.if_else(
        is_number, compute.replace_substring(cells, ",", "."), compute.if_else(is_gap, "nan", "inf")
    )
    values = spelt.cast(pa.float64()).to_numpy()
    return np.where(np.abs(values) > np.finfo(np.float32).max, np.inf, values)
