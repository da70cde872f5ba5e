"""Cells that would be misread. All of them are reported together, each with its way out."""

import re

import numpy as np

from tfraw.data.dataset import Request
from tfraw.data.readers.tables import contents, roles
from tfraw.data.readers.tables.cells import Column, Table
from tfraw.errors import TfrawError


def require_usable(
    table: Table, inputs: list[Column], label: list[Column], request: Request
) -> None:
    if shared := [column for column in label if column in inputs]:
        raise TfrawError(
            f"{roles.names_of(shared)} is one of the network's inputs, so it cannot be the label "
            "too; choose another `label_column`"
        )
    problems = _missing_labels(table, label[0], request) + _totals(table)
    for column in (*inputs, *label):
        if (
            not table.knows_decimal_mark
            and column.is_numeric
            and not (column.is_date or request.like)
        ):
            what = "thousands, or decimals? Add `decimal_mark=comma` or `decimal_mark=point`"
            problems += table.problem(column, column.matches(r"\.\d{3}$"), what)
        if not column.is_numeric:  # among numbers, it is reported as any word is
            what = "a spreadsheet's error; mend its formula, or empty the cell"
            problems += table.problem(column, column.matches(r"^#[A-Z/0]+[!?]$"), what)
    problems += [line for column in inputs for line in _swallowed_rows(table, column, label[0])]
    numeric = [c for c in inputs if not request.like and (c.is_numeric or contents.has_units(c))]
    if wrong := table.not_numbers(numeric):
        problems += [*wrong, "mend it, or see `ignore_columns`, or `keep_columns` for categories"]
    table.refuse(problems)


def _missing_labels(table: Table, column: Column, request: Request) -> list[str]:
    """NA or ? is a class only if the user says so."""
    is_missing, what = np.isnan(column.numbers()), "no label; fill it in, or remove the row"
    if column.is_numeric or not is_missing.any():
        return table.problem(column, is_missing, what)
    classes = set(request.like.classes if request.like else ())
    if column in roles.chosen(table, "keep_columns", request.settings.keep_columns):
        classes = set(column.texts()) - {""}
    is_missing &= np.array([text not in classes for text in column.texts()])
    if (column.texts()[is_missing] != "").any():
        what += f". If that is a class, add `keep_columns={column.name}`"
    return table.problem(column, is_missing, what)


def _totals(table: Table) -> list[str]:
    """A last row that begins with just "Total" was passed over. Any other may be an example."""
    first = next(column for column in table.columns if not contents.is_empty(column))
    is_last = first.codes == first.codes[-1]
    if is_last.sum() > 1 or not re.fullmatch(r"(?i)(\w+ ?)?totals?:?", first.cell(-1)):
        return []
    return table.problem(
        first, is_last, "remove a row of totals; or move it up, if it is an example"
    )


def _swallowed_rows(table: Table, column: Column, label: Column) -> list[str]:
    """Between two stray quotation marks, whole rows become one cell, labels and all."""
    if column.is_numeric or "\n" not in "".join(column.words):
        return []
    any_label = "|".join(map(re.escape, filter(None, label.words[:50])))
    row_break = re.compile(rf"[,;|\t]({any_label})\r?\n|\n({any_label})[,;|\t]")
    has_rows = np.array([bool(row_break.search(cell)) for cell in column.words])[column.codes]
    return table.problem(column, has_rows, "a stray quotation mark has swallowed the rows below")
