"""Read a table's cells with Arrow: some columns as text, and the rest as one block of numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from tfraw import memory
from tfraw.data.readers.tables.table_layout import LONGEST_ROW, Layout
from tfraw.errors import TfrawError


@dataclass(frozen=True)
class Cells:
    """The rows that hold anything. `numbers` has a column for each one that is not in `texts`."""

    path: Path
    layout: Layout
    texts: dict[int, np.ndarray]  # by column; arrays of strings, as objects
    numbers: np.ndarray

    def name(self, column: int) -> str:
        return _name(self.layout, column)

    def matrix(self, columns: list[int]) -> np.ndarray:
        """These columns as numbers, [rows, columns]: bytes if they all fit, or float32."""
        late = {column: self._parsed(column) for column in columns if column in self.texts}
        numeric = [column for column in range(len(self.layout.names)) if column not in self.texts]
        place = {column: index for index, column in enumerate(numeric)}
        if place:
            matrix = np.take(self.numbers, [place.get(column, 0) for column in columns], axis=1)
        else:
            matrix = np.empty([len(self.numbers), len(columns)], np.uint8)
        widest = np.result_type(matrix.dtype, *{values.dtype for values in late.values()})
        matrix = matrix.astype(widest, copy=False)
        for index, column in enumerate(columns):
            if column in late:
                matrix[:, index] = late[column]
        if matrix.dtype.kind == "f" and not np.isfinite(matrix).all():
            row, index = np.argwhere(~np.isfinite(matrix))[0]
            raise TfrawError(
                f"{self.path} has no number in data row {row + 1:,}, {self.name(columns[index])}; "
                "fill it in, or remove the row"
            )
        return matrix

    def _parsed(self, column: int) -> np.ndarray:
        distinct, places = np.unique(self.texts[column], return_inverse=True)
        values = []
        for cell in distinct:
            if self.layout.decimal == "," and "." in cell:  # a thousands separator
                raise _not_a_number(self.path, self.name(column), cell)
            try:
                values.append(float(cell.replace(self.layout.decimal, ".") or "nan"))
            except ValueError:
                raise _not_a_number(self.path, self.name(column), cell) from None
        return _narrowed(np.array(values, np.float32))[places]


def read(path: Path, layout: Layout, as_text: set[int]) -> Cells:
    size = path.stat().st_size
    memory.require_for_data(
        size,
        f"{path}, a table of {size:,} bytes,",
        "save fewer rows, or save it as .npz and set `max_examples`",
    )
    texts: dict[int, list[str]] = {column: [] for column in sorted(as_text)}
    numeric = [column for column in range(len(layout.names)) if column not in texts]
    blocks = []
    for batch in _batches(path, layout, as_text):
        if numeric:
            block = batch.select(numeric).to_tensor(null_to_nan=True).to_numpy()
        else:
            block = np.empty([len(batch), 0], np.float32)
        words = {
            column: compute.utf8_trim_whitespace(batch[column]).to_numpy(zero_copy_only=False)
            for column in texts
        }
        is_filled = np.any(
            [~np.isnan(block).all(axis=1), *(cells != "" for cells in words.values())], axis=0
        )
        if any(layout.names) and words:  # files that were joined repeat their header
            is_filled &= np.any([cells != layout.names[c] for c, cells in words.items()], axis=0)
        blocks.append(_narrowed(block if is_filled.all() else block[is_filled]))
        for column, cells in words.items():
            texts[column].extend(cells[is_filled])
    arrays = {column: np.array(cells, object) for column, cells in texts.items()}
    return Cells(path, layout, arrays, np.concatenate(blocks))


def _batches(path: Path, layout: Layout, as_text: set[int]) -> Iterator[pa.RecordBatch]:
    ragged = []

    def skip_if_empty(row: Any) -> str:
        if not row.text.strip(f' \t"{layout.separator}'):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(column) for column in range(len(layout.names))]
    types = {name: pa.string() if int(name) in as_text else pa.float32() for name in names}
    try:
        yield from csv.open_csv(
            path,
            csv.ReadOptions(
                column_names=names, skip_rows=layout.skipped_lines, block_size=LONGEST_ROW
            ),
            csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if layout.quotes else False,
                newlines_in_values=not all(layout.numeric),
                invalid_row_handler=skip_if_empty,
            ),
            csv.ConvertOptions(column_types=types, decimal_point=layout.decimal),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise TfrawError(
                f"{path} has {len(names)} columns, and this row has {ragged[0].actual_columns}: "
                f"{ragged[0].text[:80]!r}; mend or remove it, and quote any text that holds the "
                "separator"
            ) from None
        if found := re.search(r"column #(\d+).*invalid value '(.*)'", str(error), re.DOTALL):
            raise _not_a_number(path, _name(layout, int(found[1])), found[2]) from None
        cause = str(error)
        if "straddl" in cause:
            cause = f"a row is longer than {LONGEST_ROW:,} bytes, the limit"
        elif "UTF8" in cause:
            cause = "it is not UTF-8 text; save it as CSV UTF-8"
        raise TfrawError(f"cannot read {path}: {cause}") from None


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """Pixels are kept as bytes from the start, which is a quarter of the memory."""
    with np.errstate(invalid="ignore"):
        as_bytes = numbers.astype(np.uint8)
    return as_bytes if np.array_equal(as_bytes, numbers) else numbers


def _name(layout: Layout, column: int) -> str:
    return f"column {layout.names[column]!r}" if layout.names[column] else f"column {column + 1}"


def _not_a_number(path: Path, column: str, cell: str) -> TfrawError:
    return TfrawError(
        f"{path} has {cell[:40]!r} in {column}, where a plain number is expected, with no unit or "
        "thousands separator; mend it, code its words as numbers, or remove the column"
    )
