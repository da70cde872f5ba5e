"""One step of training: forward, loss, gradients, update."""

from typing import NamedTuple

import tensorflow as tf

from tfraw import ops
from tfraw.ops import replicas
from tfraw.optimizers import Optimizer
from tfraw.training.network import Batch, Network


class Outcome(NamedTuple):
    loss: tf.Tensor
    measure: tf.Tensor  # for a classifier, the accuracy
    gradients: list[tf.Tensor]


def train_step(network: Network, optimizer: Optimizer, batch: Batch, key: ops.Key) -> Outcome:
    with tf.GradientTape() as tape:  # records every op that touches a trainable variable
        outputs = network(batch.inputs, training=True, key=key)  # [batch, classes]
        loss = loss_of(network, outputs, batch)
    gradients = tape.gradient(loss, optimizer.variables)  # plays the record backwards
    measure = tf.reduce_sum(batch.weights * network.task.measure(outputs, batch.targets))
    outcome: Outcome = replicas.all_reduce(Outcome(loss, measure, gradients))  # one device: as is
    optimizer.apply(outcome.gradients)
    return outcome


def loss_of(network: Network, outputs: tf.Tensor, batch: Batch) -> tf.Tensor:
    """What training minimises: the mean of the task's loss, plus any penalties on the weights."""
    with tf.name_scope("loss"):
        losses = network.task.loss(outputs, batch.targets)
        return tf.reduce_sum(batch.weights * losses) + network.penalty() / replicas.count()
