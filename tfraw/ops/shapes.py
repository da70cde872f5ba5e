"""What ops need of their inputs: sizes, which may be known only when the graph runs, and types."""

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


def like(x: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The weights in the type of x. They are stored in float32 even if x is bfloat16."""
    weights = tf.convert_to_tensor(weights)
    if weights.dtype.is_floating:
        require_floats(x)
    return tf.cast(weights, x.dtype)


def require_floats(x: tf.Tensor) -> None:
    if not (dtype := tf.as_dtype(x.dtype)).is_floating:
        raise TfrawError(
            f"the input is {dtype.name}, which would round every result; cast it to float32, and "
            "divide an image's bytes by 255"
        )
