"""The cells of a workbook's one visible sheet, as a spreadsheet shows them."""

import re
import zipfile
from pathlib import Path
from typing import Any

import python_calamine as calamine

from tfraw.errors import TfrawError, listed

# In a sheet's XML. An empty result of type "str" is a saved value.
_UNSAVED_FORMULA = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def rows_of(path: Path) -> list[list[str]]:
    try:
        book = calamine.CalamineWorkbook.from_path(path)
        visible = (
            s for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible
        )
        has_ranges = path.suffix.lower() != ".ods"  # Calamine does not read those of an .ods
        sheets = [book.get_sheet_by_name(s.name, load_merged_cells=has_ranges) for s in visible]
    except calamine.CalamineError as error:
        raise TfrawError(f"cannot read {path} as a workbook: {error}") from None
    _require_saved_values(path)
    if len(sheets := [sheet for sheet in sheets if sheet.height]) != 1:
        raise TfrawError(
            f"{path} has {len(sheets)} sheets with cells; save the table's sheet alone"
        )
    rows = [list(map(_text_of, row)) for row in sheets[0].to_python(preserve_errors=True)]
    for corners in sheets[0].merged_cell_ranges or ():
        _fill(rows, corners, sheets[0].start)
    return rows


def _text_of(cell: Any) -> str:
    if isinstance(cell, calamine.CellError):
        return cell.value
    # A workbook stores 3 as 3.0.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _fill(rows: list[list[str]], corners: Any, start: Any) -> None:
    """Only the first cell of a merged range holds its value. A title stays one cell."""
    (top, left), (bottom, right) = ((row - start[0], column - start[1]) for row, column in corners)
    if 0 <= top < len(rows) and 0 <= left < len(rows[top]) and sum(map(bool, rows[top])) > 1:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])


def _require_saved_values(path: Path) -> None:
    """A program may write a formula without its result, which Calamine takes for an empty cell."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        sheets = (archive.read(n) for n in archive.namelist() if n.startswith("xl/worksheets/"))
        unsaved = [cell.decode() for xml in sheets for cell in _UNSAVED_FORMULA.findall(xml)]
    if unsaved:
        raise TfrawError(
            f"{path} has formulas with no saved value, in {listed(unsaved, 5)}; open it in a "
            "spreadsheet, and save it again"
        )
