"""One step of training: forward, loss, gradients, update."""

from typing import NamedTuple

import tensorflow as tf

from tfraw import ops
from tfraw.ops import replicas
from tfraw.optimizers import Optimizer
from tfraw.training.network import Network


class Batch(NamedTuple):
    """`weights` is each target's share of the loss: 0 for padding; the global sum is 1."""

    inputs: tf.Tensor
    targets: tf.Tensor
    weights: tf.Tensor

    @classmethod
    def of(cls, inputs: tf.Tensor, targets: tf.Tensor, dtype: tf.DType = tf.float32) -> "Batch":
        """The batch for some rows of a split, where a negative target marks padding."""
        is_real = tf.cast(targets >= 0, dtype)
        return cls(inputs, tf.maximum(targets, 0), is_real / tf.reduce_sum(is_real))


class Outcome(NamedTuple):
    loss: tf.Tensor
    accuracy: tf.Tensor
    gradients: list[tf.Tensor]


def train_step(network: Network, optimizer: Optimizer, batch: Batch, key: ops.Key) -> Outcome:
    with tf.GradientTape() as tape:  # records every op that touches a trainable variable
        logits = network(batch.inputs, training=True, key=key)  # [batch, classes]
        loss = loss_of(network, logits, batch)
    gradients = tape.gradient(loss, optimizer.variables)  # plays the record backwards
    accuracy = tf.reduce_sum(batch.weights * ops.correct(logits, batch.targets), name="accuracy")
    outcome: Outcome = replicas.all_reduce(Outcome(loss, accuracy, gradients))  # one device: as is
    optimizer.apply(outcome.gradients)
    return outcome


def loss_of(network: Network, logits: tf.Tensor, batch: Batch) -> tf.Tensor:
    """What training minimises: the mean cross-entropy, plus any penalties on the weights."""
    with tf.name_scope("loss"):
        losses = ops.sparse_cross_entropy(logits, batch.targets, network.settings.label_smoothing)
        return tf.reduce_sum(batch.weights * losses) + network.penalty() / replicas.count()
