"""A table's label columns, as classes or as measurements."""

import re
import unicodedata
from collections import Counter

import numpy as np

from tfraw.data.dataset import Request
from tfraw.data.encoders import features
from tfraw.data.readers import labels
from tfraw.data.readers.tables import contents
from tfraw.data.readers.tables.cells import Column, Table
from tfraw.data.readers.tables.layout import key
from tfraw.errors import TfrawError, listed
from tfraw.tasks import Regress

_CLASS_NAMES = ("label", "labels", "classid", "digit", "class", "category")


def read(
    table: Table, label: list[Column], inputs: list[Column], request: Request, notes: list[str]
) -> np.ndarray:
    column, names = label[0], listed(repr(each.name) for each in label)
    is_regression = bool(request.task and request.task.has_numeric_labels)
    if not request.task and column.is_numeric and not column.is_date and len(label) == 1:
        has_codes = any(re.fullmatch(r"0\d+", word) for word in column.words[:100])
        is_classes = (
            has_codes or key(column.name) in _CLASS_NAMES or contents.are_named_as_pixels(inputs)
        )
        few = 100 if is_classes else 2
        is_regression = labels.are_measurements(column.numbers(), few, f"column {names}")
    table.refuse(table.not_numbers(label * (is_regression or len(label) > 1)))
    notes.append(f"the label is column {names}")
    if not is_regression and len(label) == 1:
        # One class against the rest does not keep the names of the others.
        learnt = request.like.classes if request.like and not request.settings.target_class else ()
        return _classes(column.texts(), learnt, notes)
    values = Regress.read_labels(np.column_stack([each.numbers() for each in label]))
    if not is_regression and ((values.sum(1) != 1) | (values.max(1) != 1)).any():
        raise TfrawError(f"{names} are not one-hot; for measurements, add `task=regress`")
    return values if is_regression else np.array([each.name for each in label])[values.argmax(1)]


def _classes(texts: np.ndarray, learnt: tuple[str, ...], notes: list[str]) -> np.ndarray:
    """Cat, cat and "cat." are one class, as are 1 and 1.0; a and A are two, as are 1 and 1,000."""
    counts = Counter(texts)
    if (len(counts) > 100 and len(counts) > len(texts) / 2) or max(map(len, counts)) > 200:
        raise TfrawError(
            f"the labels are not classes: {len(counts):,} different ones, such as "
            f"{texts[0][:40]!r}, in {len(texts):,} rows; check `label_column`"
        )
    is_learnt = {word.casefold() for word in counts} & {word.casefold() for word in learnt}
    keeps_case = features.case_matters(learnt if is_learnt else counts)
    usual: dict[str, str] = {}
    spelling = {}
    for label, _ in counts.most_common():
        word = unicodedata.normalize("NFKC", label)
        if len(word) > 1:
            word = re.sub(
                r"(?<=\d)[.,](0{1,2}|0{4,})$|\.$", "", word if keeps_case else word.casefold()
            )
        spelling[label] = usual.setdefault(word, label)
    if merged := [f"{label} as {chosen}" for label, chosen in spelling.items() if label != chosen]:
        notes.append(f"read {listed(merged)}")
    return np.array([spelling[label] for label in texts])
