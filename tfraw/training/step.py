"""One step of training: forward, loss, gradients, update."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfraw import ops
from tfraw.ops import replicas
from tfraw.optimizers import Optimizer

type Model = Callable[..., tf.Tensor]  # (inputs, training=, key=) -> outputs
type Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # (outputs, targets) -> one for each target


class Batch(NamedTuple):
    inputs: tf.Tensor
    targets: tf.Tensor
    # Each target's share of the loss: 0 for padding, and 1 in all. None for equal shares.
    weights: tf.Tensor | None = None


class StepResult(NamedTuple):
    loss: tf.Tensor
    outputs: tf.Tensor
    gradients: list[tf.Tensor]


def train_step(
    model: Model, loss: Loss, optimizer: Optimizer, batch: tuple[Any, ...], key: ops.Key
) -> StepResult:
    """Update the optimizer's variables once. `batch` is (inputs, targets), or a `Batch`."""
    batch = Batch(*batch)
    with tf.GradientTape() as tape:  # records every op that touches a trainable variable
        outputs = model(batch.inputs, training=True, key=key)  # [batch, classes]
        objective = objective_of(model, loss, outputs, batch)
    gradients = tape.gradient(objective, optimizer.variables)  # plays the record backwards
    objective, gradients = replicas.all_reduce((objective, gradients))  # on one device, as they are
    optimizer.apply(gradients)
    return StepResult(objective, outputs, gradients)


def objective_of(model: Model, loss: Loss, outputs: tf.Tensor, batch: Batch) -> tf.Tensor:
    """What training minimises: the mean loss, plus any penalties on the weights."""
    with tf.name_scope("loss"):
        losses = loss(outputs, batch.targets)
        if batch.weights is None:
            return (tf.reduce_mean(losses) + penalty_of(model)) / replicas.count()
        return tf.reduce_sum(batch.weights * losses) + penalty_of(model) / replicas.count()


def penalty_of(model: Model) -> tf.Tensor | float:
    """The sum of `penalty()`, over the model and those of its modules that have such a method."""
    modules = (model, *getattr(model, "submodules", ()))
    methods = (getattr(module, "penalty", None) for module in modules)
    return sum((method() for method in methods if callable(method)), 0.0)
