"""The `tf.data` pipeline that feeds training."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

# (inputs, targets): arrays, or for inputs that stay on disk, anything that is indexed as one is.
type Examples = Iterable[Any]


def batches(
    examples: Examples, batch_size: int, seed: int = 0, first_step: int = 0
) -> tf.data.Dataset:
    """Endless (inputs, targets) batches, from `first_step` on.

    Each epoch is a fresh shuffle that depends only on the seed and the epoch's number, so any step
    can be the first. Batches run across the end of an epoch, and are always full.
    """
    return blocks(examples, batch_size, 1, seed, first_step).unbatch()


def blocks(
    examples: Examples, batch_size: int, steps: int, seed: int, first_step: int
) -> tf.data.Dataset:
    """The same batches, `steps` at a time: [steps, batch, ...]."""
    inputs, targets = examples
    count, is_in_memory = len(targets), isinstance(inputs, np.ndarray | tf.Tensor)
    with tf.device("CPU"):  # only a batch at a time goes to a GPU
        inputs, targets = tf.constant(inputs) if is_in_memory else inputs, tf.constant(targets)
    first_epoch, already_seen = divmod(first_step * batch_size, count)

    @tf.autograph.experimental.do_not_convert
    def shuffled_rows(epoch: tf.Tensor) -> tf.Tensor:
        rows = tf.random.experimental.stateless_shuffle(tf.range(count), seed=[seed, epoch])
        return rows[tf.where(epoch == first_epoch, already_seen, 0) :]

    @tf.autograph.experimental.do_not_convert
    def fetch(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.reshape(rows, [steps, batch_size])
        if is_in_memory:
            return tf.gather(inputs, rows), tf.gather(targets, rows)
        read = tf.numpy_function(inputs.__getitem__, [tf.reshape(rows, [-1])], inputs.dtype)
        return tf.reshape(read, [steps, batch_size, *inputs.shape[1:]]), tf.gather(targets, rows)

    # Row numbers go through the pipeline, and the examples themselves are touched only once.
    epochs = tf.data.Dataset.range(first_epoch, tf.int64.max)
    return epochs.map(shuffled_rows).rebatch(steps * batch_size).map(fetch).prefetch(1)
