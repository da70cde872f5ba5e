"""Run a network on any number of examples, and score it, counting each example exactly once."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import devices, tuned
from tfraw.data.dataset import Split
from tfraw.runs.probe import Probe
from tfraw.tasks.task import Score
from tfraw.training.network import Network

_WORTH_COMPILING = 100  # calls for a lone example, which by then have cost more than compiling does


class Evaluator:
    """A network's forward pass, traced once for batches of any size."""

    def __init__(self, network: Network) -> None:
        self.network, settings, data = network, network.settings, network.preprocessing
        # Large enough to hide the cost of a call, small enough for activations to stay in cache.
        room = 1_250_000 if settings.sizes else 200_000  # large kernels are costly to read, too
        fitting = room // math.prod(data.shape), 10_000_000 // math.prod(data.task.output_shape)
        self.batch_size = max(2, min(256, *fitting, 8 * settings.batch_size))
        self.probe: Probe | None = None
        # For a published network, the probe would take longer than the rest of opening it.
        if network.is_scored and not settings.sizes:
            self.probe = Probe(data.dummy_inputs(2), self.logits, settings.precision)
        is_plain = settings.plain or settings.mode == "eager"
        self._can_compile = not (is_plain or "model" in network.custom or data.is_text)
        self._lone_calls = 0

    @functools.cached_property
    def traced(self) -> Any:
        return self._trace("graph")

    @property
    def _outputs(self) -> Callable[..., tf.Tensor]:
        return self.network if self.network.settings.mode == "eager" else self.traced

    @functools.cached_property
    def _lone_outputs(self) -> Callable[..., tf.Tensor]:
        """For one example, XLA's code takes half as long as the kernels, called one by one."""
        return self._trace("xla", batch_size=1)

    def _trace(self, mode: str, batch_size: int | None = None) -> Callable[..., tf.Tensor]:
        forward = tf.function(lambda x: self.network(x), jit_compile=mode == "xla", autograph=False)
        with tuned.using(tuned.choose(mode, self.network.settings.plain)):
            return forward.get_concrete_function(self.network.input_spec(batch_size))

    @devices.errors_explained()
    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """The network's outputs for any number of encoded inputs."""
        self._lone_calls += len(inputs) == 1
        if len(inputs) == 1 and self._lone_calls > _WORTH_COMPILING and self._can_compile:
            return self._lone_outputs(tf.constant(inputs)).numpy()
        parts = [self._outputs(tf.constant(inputs[rows])) for rows in self._batches(len(inputs))]
        return np.concatenate(parts)[: len(inputs)]

    @devices.errors_explained()
    def score(self, split: Split, between_batches: Callable[[], None] = lambda: None) -> Score:
        """Score a split. `between_batches` may raise, to abandon a long evaluation."""
        task, parts = replace(self.network.task, smoothing=0.0), []
        for rows in self._batches(len(split)):
            between_batches()
            outputs = self._outputs(tf.constant(split.inputs[rows]))
            targets = tf.constant(split.targets[rows])
            scores = task.loss(outputs, targets), task.metric_values(outputs, targets)
            parts.append((*scores, task.predict(outputs.numpy())))
        mask = task.mask(split.targets)
        losses, metrics, predictions = (
            np.concatenate(part)[: len(split)][mask] for part in zip(*parts, strict=True)
        )
        loss, metric = (float(each.mean(dtype=np.float64)) for each in (losses, metrics))
        return Score(loss, task.metric_of(metric), split.targets[mask], predictions)

    def _batches(self, count: int) -> Iterator[slice | list[int]]:
        """A lone last example goes twice: oneDNN convolves two far faster than one."""
        for start in range(0, count, self.batch_size):
            yield [start] * 2 if start == count - 1 else slice(start, start + self.batch_size)
