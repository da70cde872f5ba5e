"""Whether labels are classes or measurements, where no `task` says so."""

from typing import Any

import numpy as np

from tfraw.data.dataset import Request
from tfraw.errors import TfrawError
from tfraw.tasks import Classify, Regress


def read(values: Any, request: Request) -> np.ndarray:
    """An array's labels. Its whole numbers are classes, unless there are many."""
    labels = np.asarray(values)
    is_numbers = labels.dtype.kind in "iuf" and labels.size and labels.shape[1:] in ((), (1,))
    if not request.task and is_numbers and are_measurements(labels.ravel(), few=100):
        return Regress.read_labels(labels)
    return (request.task or Classify).read_labels(labels)


def are_measurements(numbers: np.ndarray, few: int = 2, name: str = "the labels") -> bool:
    """Decimals are. Whole numbers are classes if they are `few`, or count up as codes do."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if (distinct % 1).any():
        return True
    if len(distinct) <= few:
        return False
    is_counted = distinct[0] in (-1, 0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    if is_counted and len(numbers) >= 3 * len(distinct):
        return False
    raise TfrawError(
        f"{name} could be classes or measurements, with {len(distinct):,} whole numbers from "
        f"{distinct[0]:g} to {distinct[-1]:g}; choose with `task=classify` or `task=regress`"
    )
