"""Predict a number, or several."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfraw.errors import TfrawError
from tfraw.tasks.task import Metric, Score, Task, Tensor


@dataclass(frozen=True)
class Regress(Task):
    """Targets and outputs are [batch, values], standardised: (value - mean) / scale.

    So one learning rate suits prices and probabilities alike. The metric is in the labels' units.
    """

    name = "regress"
    metric = Metric("rmse", -1, lambda rmse, count: rmse / math.sqrt(2 * count))
    output_name = "values"
    has_numeric_labels = True
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not self.scale:
            raise TfrawError("pass the task's class, as task=Regress; the labels give its fields")
        if len(self.mean) != len(self.scale) or not all(self.scale):
            raise TfrawError("a value to predict must vary between the training examples")

    @staticmethod
    def read_labels(values: Any) -> np.ndarray:
        try:
            labels = np.asarray(values, np.float64)
        except (TypeError, ValueError) as error:
            raise TfrawError(f"`task=regress` needs numbers as labels: {error}") from None
        if labels.ndim not in (1, 2) or not labels.size:
            raise TfrawError(f"the labels have shape {list(labels.shape)}; expected a row each")
        if not (is_given := np.isfinite(labels := labels.reshape(len(labels), -1)).all(1)).all():
            raise TfrawError(f"label {is_given.argmin() + 1} is missing; remove that example")
        return labels

    @classmethod
    def fit(cls, labels: Mapping[str, np.ndarray]) -> Regress:
        values = cls.read_labels(labels["train"])
        deviation = np.where(np.ptp(values, axis=0), values.std(0), 0)  # not rounding's 1e-17
        return cls(mean=tuple(values.mean(0).tolist()), scale=tuple(deviation.tolist()))

    def encode(self, labels: np.ndarray) -> np.ndarray:
        if (values := self.read_labels(labels)).shape[1:] != self.output_shape:
            raise TfrawError(f"a label has {values.shape[1]} values; expected {len(self.mean)}")
        return ((values - self.mean) / self.scale).astype(np.float32)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (len(self.mean),)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from tfraw import ops

        return ops.mean_squared_error(outputs, targets)

    def metric_values(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from tfraw import ops

        shares = [scale / max(self.scale) for scale in self.scale]  # their squares cannot overflow
        return ops.mean_squared_error(outputs * shares, targets * shares)

    def mask(self, targets: Tensor) -> Tensor:
        return abs(targets[:, 0]) >= 0

    def postprocess(self, outputs: Tensor) -> Tensor:
        return outputs * self.scale + self.mean

    def __str__(self) -> str:
        return f"to predict {' and '.join(f'a number near {mean:.4g}' for mean in self.mean[:5])}"

    def metric_of(self, mean: float) -> float:
        return max(self.scale) * math.sqrt(mean)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def baseline(self, targets: np.ndarray) -> float | None:
        return math.sqrt(np.mean(np.square(targets * np.array(self.scale))))  # the mean is at 0

    def interval(self, score: Score) -> tuple[float, float]:
        """The mean of the squared errors is taken to be log-normal."""
        squares = np.square((score.predictions - score.targets) * np.array(self.scale)).mean(1)
        spread = squares.std() / (squares.mean() or 1) if len(squares) > 1 else math.sqrt(2)
        factor = math.exp(1.96 * spread / math.sqrt(len(squares)) / 2)
        return score.metric / factor, score.metric * factor

    def details(self, score: Score) -> dict[str, Any]:
        errors = np.square(score.predictions - score.targets).mean(0, np.float64)
        if not np.ptp(score.targets, axis=0).all():
            return {}
        return {"r2": float(np.mean(1 - errors / score.targets.var(0, np.float64)))}

    def prediction(self, predicted: np.ndarray, top: int = 3) -> dict[str, Any]:
        return {"value": predicted.item() if len(predicted) == 1 else predicted.tolist()}

    def text_of(self, target: np.ndarray) -> str:
        return ", ".join(f"{value:.4g}" for value in self.postprocess(target.astype(np.float64)))

    def mistakes(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        errors = np.square(predictions - self.postprocess(targets.astype(np.float64))).sum(1)
        return np.argsort(-errors, kind="stable")
