"""The `tf.data` pipeline that feeds training."""

import time
from typing import Any

import tensorflow as tf

from tfraw.data.dataset import Split
from tfraw.data.rows import Rows

_BLOCK_BYTES = 10_000_000


def batches(split: Split, batch_size: int, seed: int = 0, first_step: int = 0) -> tf.data.Dataset:
    """Endless (inputs, targets) batches, from `first_step` on.

    Each epoch is a fresh shuffle that depends only on the seed and the epoch's number, so any step
    can be the first. Batches run across the end of an epoch, and are always full.
    """
    blocks_of_one = blocks(split, batch_size, 1, seed, first_step)
    return blocks_of_one.unbatch()


def blocks(
    split: Split, batch_size: int, steps: int, seed: int, first_step: int
) -> tf.data.Dataset:
    """The same batches, `steps` at a time: [steps, batch, ...]."""
    is_on_disk = isinstance(split.inputs, Rows)
    with tf.device("CPU"):  # only a batch at a time goes to a GPU
        inputs, targets = (
            None if is_on_disk else tf.constant(split.inputs),
            tf.constant(split.targets),
        )
    first_epoch, already_seen = divmod(first_step * batch_size, len(split))

    @tf.autograph.experimental.do_not_convert
    def shuffled_rows(epoch: tf.Tensor) -> tf.Tensor:
        rows = tf.random.experimental.stateless_shuffle(tf.range(len(split)), seed=[seed, epoch])
        return rows[tf.where(epoch == first_epoch, already_seen, 0) :]

    @tf.autograph.experimental.do_not_convert
    def fetch(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.reshape(rows, [steps, batch_size])
        if not is_on_disk:
            return tf.gather(inputs, rows), tf.gather(targets, rows)
        read = tf.numpy_function(
            split.inputs.__getitem__, [tf.reshape(rows, [-1])], split.inputs.dtype
        )
        return tf.reshape(read, [steps, batch_size, *split.inputs.shape[1:]]), tf.gather(
            targets, rows
        )

    # Row numbers go through the pipeline, and the examples themselves are touched only once.
    epochs = tf.data.Dataset.range(first_epoch, tf.int64.max)
    return epochs.map(shuffled_rows).rebatch(steps * batch_size).map(fetch).prefetch(1)


class Batches:
    """Hands out the batches in order, from blocks of up to `ahead` of them.

    More would only wait, and TensorFlow warns of a block that has waited ten seconds.
    """

    def __init__(self, split: Split, size: int, seed: int, first_step: int, ahead: int) -> None:
        self._steps = max(1, min(ahead, _BLOCK_BYTES // (split.inputs[0].nbytes * size)))
        self._blocks = iter(blocks(split, size, self._steps, seed, first_step))
        self._block, self._used = None, self._steps
        self.seconds_waited = 0.0

    def take(self, most: int) -> tuple[Any, int, int]:
        """A block, and the start and the end in it of the next batches: at most `most`."""
        if self._used == self._steps:
            start = time.perf_counter()
            self._block, self._used = next(self._blocks), 0
            self.seconds_waited += time.perf_counter() - start
        first, self._used = self._used, min(self._used + most, self._steps)
        return self._block, first, self._used
