"""Give an image back, from the few numbers that it was squeezed into."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfraw import memory
from tfraw.tasks.regress import Regress
from tfraw.tasks.task import Score


@dataclass(frozen=True)
class Reconstruct(Regress):
    """A regression whose targets are the image's own pixels, flat, from 0 to 1."""

    name = "reconstruct"
    output_name = "pixels"
    labels_are_inputs = True
    has_numeric_labels = False
    reads = "pictures"
    unusable_settings = (
        "shift",
        "rotate",
        "scale",
        "flip",
        "target_class",
    )  # they change the target
    mean: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)
    shape: tuple[int, ...] = ()

    @classmethod
    def fit(cls, labels: Mapping[str, np.ndarray]) -> Reconstruct:
        return cls()

    def for_inputs(self, shape: tuple[int, ...]) -> Reconstruct:
        return replace(self, shape=shape)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        memory.require(12 * math.prod(labels.shape), "images as targets", "set `max_examples`")
        return np.asarray(labels[:], np.float32).reshape(len(labels), -1)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (math.prod(self.shape),)

    def __str__(self) -> str:
        return "to give each image back"

    def baseline(self, targets: np.ndarray) -> None:
        """`r2` compares with the mean image."""

    def details(self, score: Score) -> dict[str, Any]:
        variance = score.targets.var(0, np.float64).mean()
        return {"r2": float(1 - score.metric**2 / variance)} if variance else {}

    def text_of(self, target: np.ndarray) -> str:
        return ""

    def image_of(self, predicted: Any) -> np.ndarray:
        return np.rint(255 * np.clip(predicted, 0, 1)).astype(np.uint8).reshape(self.shape)
