"""The step of a run: `step(model, batch, key)` updates once, and returns scalars to log.

It is the built-in one, around `train_step`, or a user's. The workbench treats them alike.
"""

import abc
import functools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.layers import named_variables
from tfraw.ops import replicas
from tfraw.training.building import build_optimizer
from tfraw.training.network import Network
from tfraw.training.step import Batch, train_step


class Step(abc.ABC):
    names: tuple[str, ...]  # of the scalars that it returns
    count: tf.Variable  # of the steps that have been taken
    source: Any  # the code that a reader knows it by

    def __init__(self, network: Network) -> None:
        self.network = network

    @abc.abstractmethod
    def __call__(self, model: tf.Module, batch: Batch, key: ops.Key) -> Mapping[str, Any]: ...

    def take(self, batch: Batch, first_example: int = 0) -> Mapping[str, Any]:
        """The next step, on a batch as a split stores it."""
        network = self.network
        key = ops.Key(network.settings.seed, self.count.read_value(), first_example)
        prepared = batch._replace(inputs=network.prepared(batch.inputs, key))
        return self(network.model, prepared, key.fold(1))

    def state(self) -> dict[str, Any]:
        """What a checkpoint must hold beside the model."""
        return {"step": self.count}

    def logged(self, means: dict[str, float]) -> dict[str, float]:
        """From the scalars' means since the last validation, if there have been steps."""
        return means


class SupervisedStep(Step):
    """One loss, the task's, and one optimizer, that of the settings."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.optimizer = build_optimizer(network)
        self.names = ("loss", network.task.metric.name)
        self.count, self.source = self.optimizer.step, train_step

    def __call__(self, model: tf.Module, batch: Batch, key: ops.Key) -> Mapping[str, Any]:
        task = self.network.task
        forward: Any = functools.partial(self.network.outputs)
        forward.penalty = self.network.penalty  # the model's own, and those of the settings
        loss, outputs, gradients = train_step(forward, task.loss, self.optimizer, batch, key)
        metric = tf.reduce_sum(batch.weights * task.metric_values(outputs, batch.targets))
        return {"loss": loss, self.names[1]: replicas.all_reduce(metric), "gradients": gradients}

    def state(self) -> dict[str, Any]:
        state = {"step": self.count, "slots": self.optimizer.slots}
        known = {id(each) for each in tf.nest.flatten([state, self.network.variables])}
        others = {n: v for n, v in named_variables(self.optimizer).items() if id(v) not in known}
        return state | {"own_optimizer": others}

    def logged(self, means: dict[str, float]) -> dict[str, float]:
        metric = {name: self.network.task.metric_of(means[name]) for name in list(means)[1:]}
        rate = self.optimizer.rate(max(int(self.count.numpy()) - 1, 0))
        return means | metric | {"learning_rate": float(rate)}
