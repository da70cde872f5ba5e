"""The interface of a task."""

import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

Tensor = Any  # TensorFlow's


class Metric(NamedTuple):
    name: str  # as in validation_accuracy
    sign: int  # 1 if higher is better, and -1 if lower is
    standard_error: Callable[[float, int], float]  # of a value, on that many examples


@dataclass(frozen=True)
class Score:
    """A network on a split. `loss` has no smoothing or penalty. Padding is left out."""

    loss: float
    metric: float
    targets: np.ndarray
    predictions: np.ndarray


@dataclass(frozen=True)
class Task(abc.ABC):
    """A task's fields are what it learnt from the labels, and are saved with the run."""

    name: ClassVar[str]
    metric: ClassVar[Metric]
    output_name: ClassVar[str]  # of an export's output
    labels_are_inputs: ClassVar[bool] = False  # so the data needs none of its own
    has_numeric_labels: ClassVar[bool] = False  # if so, a reader gives numbers and not classes
    reads: ClassVar[str | None] = None  # the only kind of data that it can learn from
    unusable_settings: ClassVar[tuple[str, ...]] = ()
    is_causal: ClassVar[bool] = False  # if so, no output may depend on a later position

    classes: tuple[str, ...] = ()
    smoothing: float = field(default=0.0, compare=False)  # set for training alone

    # Labels -> targets, in NumPy.

    @staticmethod
    @abc.abstractmethod
    def read_labels(values: Any) -> np.ndarray:
        """A user's array as labels."""

    @classmethod
    @abc.abstractmethod
    def fit(cls, labels: Mapping[str, np.ndarray]) -> Task:
        """The task for the labels of these splits."""

    def for_inputs(self, shape: tuple[int, ...]) -> Task:
        """The task, knowing the shape of an encoded example."""
        return self

    @abc.abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """The targets that the loss gets."""

    @property
    @abc.abstractmethod
    def output_shape(self) -> tuple[int, ...]:
        """Of the network's outputs for one example."""

    # Outputs against targets, in TensorFlow. The first three give a value for each target.

    @abc.abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def metric_values(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """What `metric_of` takes the mean of."""

    @abc.abstractmethod
    def mask(self, targets: Tensor) -> Tensor:
        """False for padding."""

    @abc.abstractmethod
    def postprocess(self, outputs: Tensor) -> Tensor:
        """The predictions that a user sees: probabilities, or values in the labels' units."""

    # Results, in NumPy.

    def progress(self, row: Any) -> str:
        """A row of metrics.csv, in a few words."""
        return f"{self.metric.name} {getattr(row, f'validation_{self.metric.name}'):#.4g}"

    def metric_of(self, mean: float) -> float:
        return mean

    def final(self, values: Any) -> Any:
        """Of a batch's outputs or targets, those that stand for each whole example."""
        return values

    @abc.abstractmethod
    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """The best guess, in the form of the targets."""

    def with_baseline(self, train_targets: np.ndarray) -> Task:
        """The task, knowing the best guess that ignores the inputs."""
        return self

    @abc.abstractmethod
    def baseline(self, targets: np.ndarray) -> float | None:
        """The metric of that guess."""

    @abc.abstractmethod
    def interval(self, score: Score) -> tuple[float, float]:
        """Where the metric on all such examples lies, with 95% confidence, given these."""

    @abc.abstractmethod
    def details(self, score: Score) -> dict[str, Any]:
        """The fields of an `Evaluation` beside the loss and the metric."""

    @abc.abstractmethod
    def prediction(self, predicted: np.ndarray, top: int = 3) -> dict[str, Any]:
        """The fields of a `Prediction`."""

    @abc.abstractmethod
    def text_of(self, target: np.ndarray) -> str: ...

    def image_of(self, predicted: Any) -> np.ndarray | None:
        """A prediction as an image, if it is one."""
        return None

    @abc.abstractmethod
    def mistakes(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The rows that are predicted wrongly, the worst first."""
