"""Score a trained network: overall, class by class, and as a confusion matrix."""

from dataclasses import dataclass
from typing import Any

from tfraw.errors import unknown
from tfraw.inference.run import RunLike, open_run
from tfraw.training.evaluation import Score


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


def evaluate(run: RunLike, split: str = "test", model: Any = None) -> Evaluation:
    """Evaluate a run on a split of its data."""
    if split not in ("train", "validation", "test"):
        raise unknown("`split`", split, ("train", "validation", "test"))
    run = open_run(run, model)
    return _summed_up(
        run.evaluator.score(run.dataset().splits[split]), run.preprocessing.classes, split, run.step
    )


def _summed_up(score: Score, labels: tuple[str, ...], split: str, step: int) -> Evaluation:
    confusion = score.confusion(len(labels))
    columns = (confusion.sum(axis=1), *score.precision_and_recall(len(labels)))
    classes = [
        ClassScore(*row)
        for row in zip(labels, *(column.tolist() for column in columns), strict=True)
    ]
    return Evaluation(
        split, step, len(score.targets), score.loss, score.accuracy, classes, confusion.tolist()
    )
