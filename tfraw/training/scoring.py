"""Measure a network on a split, counting each example exactly once."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfraw import devices, ops, tuned
from tfraw.data.dataset import NO_TARGET, Split
from tfraw.training.network import Network

_WORTH_COMPILING = 100  # calls for a lone example, which by then have cost more than compiling does


@dataclass(frozen=True)
class Score:
    """`loss` is the mean cross-entropy, with no smoothing or penalty. Padding is left out."""

    loss: float
    accuracy: float
    targets: np.ndarray
    predictions: np.ndarray

    @property
    def merit(self) -> tuple[float, float]:
        """What `patience` compares: the accuracy, and between equals the lower loss."""
        return self.accuracy, -self.loss

    def confusion(self, classes: int) -> np.ndarray:
        """Counts, with a row for each true class and a column for each predicted one."""
        cells = self.targets.astype(np.int64) * classes + self.predictions
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    def precision_and_recall(self, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """For each class, the share of its predictions that are right and of its examples found."""
        count = functools.partial(np.bincount, minlength=classes)
        right = count(self.targets[self.targets == self.predictions])
        predicted, present = count(self.predictions), count(self.targets)
        return right / np.maximum(predicted, 1), right / np.maximum(present, 1)


class Evaluator:
    """A network's forward pass, traced once for batches of any size."""

    def __init__(self, network: Network) -> None:
        self.network = network
        # Large enough to hide the cost of a call, small enough for activations to stay in cache.
        pixels = math.prod(network.preprocessing.shape)
        self.batch_size = max(2, min(256, 200_000 // pixels, 8 * network.settings.batch_size))
        is_plain = network.settings.plain or network.settings.mode == "eager"
        self._can_compile = not (is_plain or network.is_own or network.preprocessing.is_text)
        self._lone_calls = 0

    @functools.cached_property
    def _logits(self) -> Callable[..., tf.Tensor]:
        if self.network.settings.mode == "eager":
            return self._forward
        forward = tf.function(self._forward, autograph=False)
        return forward.get_concrete_function(self.network.input_spec())

    @functools.cached_property
    def _lone_logits(self) -> Callable[..., tf.Tensor]:
        """For one example, XLA's code takes half as long as the kernels, called one by one."""
        forward = tf.function(lambda x: self._forward(x, "xla"), jit_compile=True, autograph=False)
        concrete = forward.get_concrete_function(self.network.input_spec(1))
        call, weights = concrete.inference_fn.call_flat, concrete.captured_inputs
        return lambda inputs: call(inputs, *weights)[0]  # `concrete(inputs)` takes 0.1 ms more

    @devices.memory_explained()
    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """The logits of any number of encoded inputs."""
        self._lone_calls += len(inputs) == 1
        if len(inputs) == 1 and self._lone_calls > _WORTH_COMPILING and self._can_compile:
            return self._lone_logits(tf.constant(inputs)).numpy()
        parts = [self._logits(tf.constant(inputs[rows])) for rows in self._batches(len(inputs))]
        return np.concatenate(parts)[: len(inputs)]

    @devices.memory_explained()
    def score(self, split: Split, between_batches: Callable[[], None] = lambda: None) -> Score:
        """Score a split. `between_batches` may raise, to abandon a long evaluation."""
        parts = []
        for rows in self._batches(len(split)):
            between_batches()
            logits = self._logits(tf.constant(split.inputs[rows]))
            losses = ops.sparse_cross_entropy(logits, np.maximum(split.targets[rows], 0))
            parts.append((losses, np.argmax(logits, axis=-1)))
        is_real = split.targets != NO_TARGET
        losses, predictions = (
            np.concatenate(part)[: len(split)][is_real] for part in zip(*parts, strict=True)
        )
        targets = split.targets[is_real]
        loss, accuracy = losses.mean(dtype=np.float64), np.mean(predictions == targets)
        return Score(float(loss), float(accuracy), targets, predictions)

    def _batches(self, count: int) -> Iterator[slice | list[int]]:
        """A lone last example goes twice: oneDNN convolves two far faster than one."""
        for start in range(0, count, self.batch_size):
            yield [start] * 2 if start == count - 1 else slice(start, start + self.batch_size)

    def _forward(self, inputs: tf.Tensor, mode: str = "graph") -> tf.Tensor:
        with tuned.using(tuned.choose(mode, self.network.settings.plain)):
            return self.network(inputs, training=False)
