"""Sizes that may be known while tracing, or only when the graph runs."""

import tensorflow as tf

from tfraw.errors import TfrawError


def sizes(x: tf.Tensor) -> list[int | tf.Tensor]:
    """The shape of `x`: a number for each axis whose size is known, and a tensor for the others."""
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def as_rows(x: tf.Tensor) -> tf.Tensor:
    """Images as sequences of their rows: [batch, height, width * channels]."""
    return tf.reshape(x, [-1, x.shape[1], x.shape[2] * x.shape[3]])


def require_sequence(x: tf.Tensor, name: str) -> None:
    if len(x.shape) != 3:
        raise TfrawError(
            f"{name} needs [samples, time steps, features] and got shape {list(x.shape)}: each "
            "sample is a sequence of steps, and each step a vector. For one number a step, use "
            "x[..., None]; for token ids, put an embedding first"
        )


def without_padding(x: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Sequences, [batch, time, features], with zeros from each one's length on."""
    mask = tf.sequence_mask(lengths, sizes(x)[1])  # [batch, time]
    return tf.where(mask[:, :, None], x, tf.zeros([], x.dtype))
