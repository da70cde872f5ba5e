"""A table's label columns, as classes or as measurements."""

import re
import unicodedata
from collections import Counter

import numpy as np

from tfraw.data.dataset import Request
from tfraw.data.readers import labels
from tfraw.data.readers.tables import contents
from tfraw.data.readers.tables.cells import Column, Table
from tfraw.data.readers.tables.layout import WEAK_LABEL_NAMES, key
from tfraw.errors import TfrawError, listed
from tfraw.tasks import Regress

_CLASS_NAMES = ("label", "labels", "classid", "digit", *WEAK_LABEL_NAMES)


def read(
    table: Table, label: list[Column], inputs: list[Column], request: Request, notes: list[str]
) -> np.ndarray:
    """The labels. Whatever is wrong with them or with the `inputs` is reported together."""
    column, names = label[0], listed(repr(each.name) for each in label)
    is_missing = np.isnan(column.numbers()) if column.is_numeric else column.texts() == ""
    problems = table.problem(column, is_missing, "no label; fill it in, or remove the row")
    problems += [line for each in inputs for line in _swallowed_rows(table, each, column)]
    is_regression = bool(request.task and request.task.has_numeric_labels)
    if not request.task and column.is_numeric and len(label) == 1:
        has_codes = any(re.fullmatch(r"0\d+", word) for word in column.words[:100])
        is_classes = has_codes or key(column.name) in _CLASS_NAMES or len(inputs) >= 64
        few = 100 if is_classes else 2
        is_regression = labels.are_measurements(column.numbers(), few, f"column {names}")
    numeric = [c for c in inputs if not request.like and (c.is_numeric or contents.has_units(c))]
    if wrong := table.not_numbers(numeric):
        problems += [*wrong, "mend it, or see `ignore_columns`, or `keep_columns` for categories"]
    table.refuse(problems + table.not_numbers(label * (is_regression or len(label) > 1)))
    notes.append(f"the label is column {names}")
    if not is_regression and len(label) == 1:
        return _classes(column.texts(), notes)
    values = Regress.read_labels(np.column_stack([each.numbers() for each in label]))
    if not is_regression and ((values.sum(1) != 1) | (values.max(1) != 1)).any():
        raise TfrawError(f"{names} are not one-hot; for measurements, add `task=regress`")
    return values if is_regression else np.array([each.name for each in label])[values.argmax(1)]


def _swallowed_rows(table: Table, column: Column, label: Column) -> list[str]:
    """Between two stray quotation marks, whole rows become one cell, labels and all."""
    if column.is_numeric or "\n" not in "".join(column.words):
        return []
    any_label = "|".join(map(re.escape, filter(None, label.words[:50])))
    row_break = re.compile(rf"[,;|\t]({any_label})\r?\n|\n({any_label})[,;|\t]")
    has_rows = np.array([bool(row_break.search(cell)) for cell in column.words])[column.codes]
    return table.problem(column, has_rows, "a stray quotation mark has swallowed the rows below")


def _classes(texts: np.ndarray, notes: list[str]) -> np.ndarray:
    """Cat, cat and "cat." are one class, as are 1 and 1.0; a and A are two, as are 1 and 1,000."""
    counts = Counter(texts)
    if (len(counts) > 100 and len(counts) > len(texts) / 2) or max(map(len, counts)) > 200:
        raise TfrawError(
            f"the labels are not classes: {len(counts):,} different ones, such as "
            f"{texts[0][:40]!r}, in {len(texts):,} rows; check `label_column`"
        )
    usual: dict[str, str] = {}
    spelling = {}
    for label, _ in counts.most_common():
        alike = unicodedata.normalize("NFKC", label)
        alike = (
            re.sub(r"(?<=\d)[.,](0{1,2}|0{4,})$|\.$", "", alike.casefold())
            if len(alike) > 1
            else alike
        )
        spelling[label] = usual.setdefault(alike, label)
    if merged := [f"{label} as {chosen}" for label, chosen in spelling.items() if label != chosen]:
        notes.append(f"read {listed(merged)}")
    return np.array([spelling[label] for label in texts])
