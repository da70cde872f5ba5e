"""A whole training loop on one screen: `tf.data`, `tf.function` and periodic validation.

The command line runs the same `train_step` on the same batches, and adds a run folder.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.data.pipeline import Examples, batches
from tfraw.optimizers import Optimizer
from tfraw.training.step import Loss, Model, train_step


class Validated(NamedTuple):
    step: int
    loss: float
    metric: float


def fit(
    model: Model,
    loss: Loss,
    optimizer: Optimizer,
    train: Examples,
    validation: Examples,
    steps: int,
    *,
    batch_size: int = 50,
    validate_every: int = 250,
    metric: Loss = ops.correct,
    seed: int = 0,
    log: Callable[[Validated], object] = lambda _: None,
) -> list[Validated]:
    """Train until the optimizer has taken `steps`. Each split is (inputs, targets) arrays."""

    @tf.function  # runs the Python once, to record a graph, and from then on runs the graph
    def step(inputs: tf.Tensor, targets: tf.Tensor) -> None:
        key = ops.Key(seed, optimizer.step.read_value())  # new dropout masks at every step
        train_step(model, loss, optimizer, (inputs, targets), key)

    @tf.function
    def score(inputs: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        outputs = model(inputs, training=False, key=None)
        return tf.reduce_mean(loss(outputs, targets)), tf.reduce_mean(metric(outputs, targets))

    history: list[Validated] = []
    validation_batches = tf.data.Dataset.from_tensor_slices(tuple(validation)).batch(batch_size)

    def validate() -> None:
        scores = [score(inputs, targets) for inputs, targets in validation_batches]
        means = np.average(scores, axis=0, weights=[len(batch[1]) for batch in validation_batches])
        history.append(Validated(int(optimizer.step), *means.tolist()))
        log(history[-1])

    first = int(optimizer.step)  # 0, unless it has trained before
    shuffled = batches(train, batch_size, seed, first)  # an endless tf.data.Dataset
    for number, (inputs, targets) in zip(range(first, steps), shuffled, strict=False):
        if number % validate_every == 0:
            validate()
        step(inputs, targets)
    validate()
    return history
