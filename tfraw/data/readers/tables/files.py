"""Open a table, in any of its formats, with Arrow."""

import csv
import io
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from tfraw import memory
from tfraw.data.dataset import Caution, Request
from tfraw.data.encoders import tokens
from tfraw.data.readers import sources
from tfraw.data.readers.tables import cells, workbooks
from tfraw.data.readers.tables import layout as layouts
from tfraw.data.readers.tables.cells import Table
from tfraw.errors import TfrawError, listed

_LONGEST_ROW = 2**24  # bytes
_TEXT = pa.dictionary(pa.int32(), pa.string())


def read(given: Any, request: Request) -> Table:
    """A file, or a DataFrame."""
    if not isinstance(given, Path):
        text = given.to_csv(index=False, header=list(map(str, given.columns)))
        return _of_csv("the DataFrame", text, request, has_header=True)
    sources.require_readable(given)
    memory.require_for_data(given.stat().st_size, str(given), "save fewer rows, or an .npz")
    name, suffix, encoding = str(given), given.suffix.lower(), request.settings.encoding
    if suffix in sources.WORKBOOKS:
        return _of_csv(name, _as_csv(workbooks.rows_of(given)), request)
    if suffix in (".parquet", *sources.JSON_LINES):
        return _of_typed_file(given, request)
    head = tokens.read_head(given, encoding)
    has_tabs = _saved_has_header(request) is not False and layouts.has_tabs_in_every_row(head)
    if layouts.is_spaced(head) and not has_tabs:
        lines = tokens.read_file(given, encoding).removeprefix("\ufeff").splitlines()
        return _of_csv(name, _as_csv(map(str.split, lines)), request)
    return _parsed(name, given, _layout(head, request), request)


def of_rows(names: tuple[str, ...], rows: np.ndarray, request: Request) -> Table:
    if rows.shape[1] != len(names):
        raise TfrawError(f"a row has {rows.shape[1]} cells; expected {listed(names, 30)}")
    return _of_csv("the array", _as_csv([names, *rows.tolist()]), request, has_header=True)


def decimal_mark_of(request: Request) -> str | None:
    """The user's, given now or when the run was trained."""
    form = request.like.table if request.like else None
    return request.settings.decimal_mark or (form.decimal_mark if form else None)


def _saved_has_header(request: Request) -> bool | None:
    """Known only for a run's own table."""
    form = request.like.table if request.like and not request.asks else None
    return form.has_header if form else None


def _layout(head: str, request: Request, separator: str | None = None) -> layouts.Layout:
    settings, like = request.settings, request.like
    known = (*(like.columns if like else ()), settings.label_column, settings.text_column)
    return layouts.sniff(head, tuple(filter(None, known)), separator, _saved_has_header(request))


def _as_csv(rows: Any) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def _of_csv(name: str, text: str, request: Request, has_header: bool = False) -> Table:
    """Cells that are already apart. This CSV is our own, so its separator and mark are known."""
    head = text[:4_000_000]
    layout = layouts.plain(head) if has_header else _layout(head, request, ",")
    return replace(
        _parsed(name, io.BytesIO(text.encode()), layout, request), knows_decimal_mark=True
    )


def _of_typed_file(path: Path, request: Request) -> Table:
    """Parquet, or JSON Lines. A column of lists or of bytes is passed over."""
    from pyarrow import json, parquet

    try:
        if path.suffix.lower() == ".parquet":
            typed = parquet.read_table(path)
        else:
            typed = json.read_json(path, json.ReadOptions(block_size=_LONGEST_ROW))
    except (pa.ArrowException, OSError) as error:
        raise TfrawError(f"cannot read {path}", str(error)) from None
    others = [f.name for f in typed.schema if pa.types.is_nested(f.type) or "binary" in str(f.type)]
    if not (typed := typed.drop_columns(others)).num_columns or not len(typed):
        raise TfrawError(f"{path} has no rows of numbers or words")
    texts = [compute.fill_null(c.cast(pa.string()), "").dictionary_encode() for c in typed.columns]
    names = typed.column_names
    table = cells.table_of(str(path), pa.table(texts, names), names, None)
    notes = (Caution(f"passed over {listed(others)}: lists or bytes"),) if others else ()
    return replace(table, knows_decimal_mark=True, notes=notes)


def _parsed(name: str, source: Any, layout: layouts.Layout, request: Request) -> Table:
    if not layout.width:
        raise TfrawError(f"{name} is empty")
    is_file = isinstance(source, Path)  # rather than our own CSV, which needs no options
    ragged, encoding = [], request.settings.encoding if is_file else None

    def skip_if_empty(row: Any) -> str:
        ragged.extend([row] if row.text.strip(f' \t"{layout.separator}') else [])
        return "error" if ragged else "skip"

    names = [str(number) for number in range(layout.width)]
    try:
        texts = arrow_csv.read_csv(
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
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, _TEXT)),
        )
    except (pa.ArrowInvalid, UnicodeError) as error:
        cause = tokens.NOT_UTF8 if "UTF8" in str(error) else str(error)
        if ragged:
            _require_closed_quotes(source, layout, encoding)
            cause = (
                f"it has {layout.width} columns, and this row has {ragged[0].actual_columns}: "
                f"{ragged[0].text[:80]!r}; mend it, and quote any text that holds the separator"
            )
        elif "straddl" in cause or "Empty CSV" in cause or "Could not skip" in cause:
            cause = f"it has no rows, or one of more than {_LONGEST_ROW:,} bytes, the limit"
        raise TfrawError(f"cannot read {name}: {cause}") from None
    if request.asks and len(texts) and {"\n", "\r"} & set(texts.columns[-1][-1].as_py()):
        _require_closed_quotes(source, layout, encoding)
    table = cells.table_of(
        name, texts, layout.header, decimal_mark_of(request) if is_file else None
    )
    return _without_other_rows(table, layout)


def _require_closed_quotes(source: Any, layout: layouts.Layout, encoding: str | None) -> None:
    """Arrow lets a file end inside quotes. One line more then joins the last cell."""
    if not (isinstance(source, Path) and layout.quotes):
        return
    csv.field_size_limit(2**31 - 1)
    with source.open(encoding=encoding or "utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(itertools.chain(file, ["the end"]), delimiter=layout.separator)
        ends = [0, *(reader.line_num for _ in reader)]
    if ends[-1] - ends[-2] > 1:
        raise TfrawError(
            f"cannot read {source}: a quotation mark in the row of line {ends[-2] + 1:,} is never "
            "closed; close it, or remove it"
        )


def _without_other_rows(table: Table, layout: layouts.Layout) -> Table:
    """The table without the rows that are no examples, each kind of which is counted."""

    def rows_of(cells: list[str]) -> np.ndarray:
        matches = np.ones(len(table), bool)
        for column, cell in zip(table.columns, cells, strict=False):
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
        others["totals"] = totals & (
            table.row_numbers == table.row_numbers[~others["empty rows"]][-1]
        )
    counts = {"title rows": layout.titles, **{what: rows.sum() for what, rows in others.items()}}
    notes = tuple(Caution(f"passed over {what}: {n:,}") for what, n in counts.items() if n)
    if (is_other := np.any(list(others.values()), axis=0)).all():
        raise TfrawError(f"{table.source} has a header and no rows under it")
    return replace(table[~is_other] if is_other.any() else table, notes=notes)
