"""Name a class: for each example, or for each character of a text, the one that comes next."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tfraw.errors import TfrawError, listed
from tfraw.tasks.task import Metric, Score, Task, Tensor

NO_TARGET = -1  # the target of a padded time step
_LARGEST_MATRIX = 2000  # classes; past it there is no confusion matrix


@dataclass(frozen=True)
class ClassScore:
    label: str
    examples: int
    precision: float  # 0 for a class that is never predicted
    recall: float


@dataclass(frozen=True)
class Classify(Task):
    """The outputs are logits, and a target is the index of one of `classes`."""

    name = "classify"
    metric = Metric("accuracy", 1, lambda p, count: math.sqrt(p * (1 - p) / count))
    output_name = "probabilities"
    commonest: int | None = field(default=None, compare=False)  # class of the training split

    def __post_init__(self) -> None:
        if len(self.classes) < 2:
            raise TfrawError(
                f"every example has the label {listed(map(repr, self.classes))}; "
                "at least two classes are needed"
            )

    @staticmethod
    def read_labels(values: Any) -> np.ndarray:
        """Strings. One-hot rows become the index of their one."""
        labels = np.asarray(values)
        if labels.ndim == 2 and labels.shape[1] == 1:
            labels = labels[:, 0]
        elif labels.ndim == 2 and labels.dtype.kind in "biuf" and _is_one_hot(labels):
            labels = labels.argmax(1)
        if labels.ndim != 1 or not len(labels):
            raise TfrawError(
                f"the labels have shape {list(labels.shape)}; expected one for each example, or "
                "one-hot rows; for measurements, add `task=regress`"
            )
        if labels.dtype.kind == "f" and not np.isfinite(labels).all():
            row = np.isfinite(labels).argmin() + 1
            raise TfrawError(f"label {row} is missing; remove that example, or label it")
        if labels.dtype == object and not isinstance(labels[0], bytes):
            labels = labels.astype(str)  # mixed types cannot be sorted
        distinct, places = np.unique(labels, return_inverse=True)
        return np.array(list(map(_class_name, distinct)))[places]

    @classmethod
    def fit(cls, labels: Mapping[str, np.ndarray]) -> Classify:
        """The labels that occur, with numbers in numerical order."""

        def order(name: str) -> tuple[float, str]:
            return (int(name) if name.removeprefix("-").isdecimal() else math.inf), name

        names = {name for split in labels.values() for name in np.unique(split).tolist()}
        return cls(tuple(sorted(names, key=order)))

    def encode(self, labels: np.ndarray) -> np.ndarray:
        names, places = np.unique(labels, return_inverse=True)
        index_of = {name: index for index, name in enumerate(self.classes)}
        for name in set(names.tolist()) - set(index_of):  # Cat will do for cat, but A not for a
            alike = [known for known in self.classes if known.casefold() == name.casefold()]
            if len(alike) == 1 and len(name) > 1:
                index_of[name] = index_of[alike[0]]
        if strangers := [name for name in names.tolist() if name not in index_of]:
            stem = strangers[0].casefold().removesuffix("s")
            known = sorted(
                self.classes, key=lambda name: stem not in re.split(r"\W+", name.casefold())
            )
            raise TfrawError(
                f"the data has classes that the model never learnt: {listed(strangers)}; "
                f"it knows {listed(repr(n) if ',' in n else n for n in known)}"
            )
        return np.array([index_of[name] for name in names.tolist()], np.int32)[places]

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (len(self.classes),)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from tfraw import ops

        return ops.sparse_cross_entropy(outputs, targets, self.smoothing)

    def metric_values(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from tfraw import ops

        return ops.correct(outputs, targets)

    def mask(self, targets: Tensor) -> Tensor:
        return targets != NO_TARGET

    def postprocess(self, outputs: Tensor) -> Tensor:
        from tfraw import ops

        return ops.softmax(outputs)

    def __str__(self) -> str:
        return f"{len(self.classes):,} classes: {listed(self.classes)}"

    def progress(self, row: Any) -> str:
        return f"accuracy {row.validation_accuracy:.3f}"

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(-1).astype(np.int32)

    def with_baseline(self, train_targets: np.ndarray) -> Classify:
        counts = np.bincount(train_targets[self.mask(train_targets)])
        return replace(self, commonest=int(counts.argmax()))

    def baseline(self, targets: np.ndarray) -> float | None:
        return None if self.commonest is None else float(np.mean(targets == self.commonest))

    def interval(self, score: Score) -> tuple[float, float]:
        """Wilson's, which is not empty at 100%."""
        share, weight = score.metric, 1.96**2 / len(score.targets)
        spread = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
        low, high = ((share + weight / 2 + sign * spread) / (1 + weight) for sign in (-1, 1))
        return max(0.0, low), min(1.0, high)

    def details(self, score: Score) -> dict[str, Any]:
        size, targets, predictions = len(self.classes), score.targets, score.predictions
        present, predicted, right = (
            np.bincount(each, minlength=size)
            for each in (targets, predictions, targets[targets == predictions])
        )
        columns = present, right / np.maximum(predicted, 1), right / np.maximum(present, 1)
        confusion = []
        if size <= _LARGEST_MATRIX:
            cells = np.bincount(targets.astype(np.int64) * size + predictions, minlength=size**2)
            confusion = cells.reshape(size, size).tolist()
        rows = map(ClassScore, self.classes, *(column.tolist() for column in columns), strict=True)
        return {"classes": list(rows), "confusion": confusion}

    def prediction(self, predicted: np.ndarray, top: int = 3) -> dict[str, Any]:
        best = np.argsort(-predicted, kind="stable")[:top]
        guesses = {self.classes[index]: float(predicted[index]) for index in best}
        label = self.classes[best[0]]
        return {"label": label, "probability": guesses[label], "guesses": guesses}

    def text_of(self, target: np.ndarray) -> str:
        return self.classes[int(target)]

    def mistakes(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        surest_first = np.argsort(-predictions.max(1), kind="stable")
        return surest_first[(predictions.argmax(1) != targets)[surest_first]]


@dataclass(frozen=True)
class NextToken(Classify):
    """The classes are the vocabulary, and there is a target at each position of a `window`."""

    name = "next_token"
    reads = "characters"
    is_causal = True
    window: int = 1

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.window, len(self.classes)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        import tensorflow as tf

        return super().loss(outputs, tf.maximum(targets, 0))

    def __str__(self) -> str:
        return "to predict the next one"

    def progress(self, row: Any) -> str:
        return f"{super().progress(row)}, loss {row.validation_loss:.3f}"

    def final(self, values: Any) -> Any:
        return values[:, -1]


def _is_one_hot(rows: np.ndarray) -> bool:
    return bool(((rows == 1).sum(1) == 1).all()) and np.count_nonzero(rows) == len(rows)


def _class_name(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode("utf-8", "replace")
    return str(label) if isinstance(label, str) else str(label).removesuffix(".0")
