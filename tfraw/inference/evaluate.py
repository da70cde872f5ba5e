"""Score a trained network: overall, class by class, and as a confusion matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfraw.config.settings import READING
from tfraw.data.loading import load_other
from tfraw.errors import TfrawError, unknown
from tfraw.inference.run import RunLike, open_run
from tfraw.training.scoring import Score

_LARGEST_MATRIX = 2000  # classes; past it there is no confusion matrix


@dataclass(frozen=True)
class ClassScore:
    label: str
    examples: int
    precision: float  # 0 for a class that is never predicted
    recall: float


@dataclass(frozen=True)
class Evaluation:
    """`confusion[i][j]` counts the examples of class i that were taken for class j."""

    split: str
    step: int
    examples: int
    loss: float
    accuracy: float
    classes: list[ClassScore]
    confusion: list[list[int]]


def evaluate(
    run: RunLike,
    dataset: Any = None,
    split: str | None = None,
    model: Any = None,
    as_is: bool = False,
    **reading: Any,
) -> Evaluation:
    """Evaluate a run on its own test split, or on another `dataset`, matching classes by name.

    Of another data set it takes the test split if there is one, and otherwise every example.
    `reading` may hold `data_dir`, `label_column`, `text_column` and `max_examples`, for that set.
    Picture files are prepared as `predict` prepares them, unless `as_is`.
    """
    if split not in (None, "train", "validation", "test"):
        raise unknown("`split`", str(split), ("train", "validation", "test"))
    for name in reading:
        if name not in READING:
            raise unknown("argument", name, READING)
    if dataset is None and (reading or as_is):
        name = next(iter(reading), "as_is")
        raise TfrawError(f"`{name}` is for reading another `dataset`; drop it, or give one")
    run = open_run(run, model)
    if dataset is None:
        split, examples = split or "test", run.dataset().splits[split or "test"]
    else:
        split, examples = load_other(
            dataset, split, run.settings, run.preprocessing, as_is, **reading
        )
    return _summed_up(run.evaluator.score(examples), run.preprocessing.classes, split, run.step)


def _summed_up(score: Score, labels: tuple[str, ...], split: str, step: int) -> Evaluation:
    confusion = score.confusion(len(labels)).tolist() if len(labels) <= _LARGEST_MATRIX else []
    columns = (
        np.bincount(score.targets, minlength=len(labels)),
        *score.precision_and_recall(len(labels)),
    )
    classes = [
        ClassScore(*row)
        for row in zip(labels, *(column.tolist() for column in columns), strict=True)
    ]
    return Evaluation(
        split, step, len(score.targets), score.loss, score.accuracy, classes, confusion
    )
