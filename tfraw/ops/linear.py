"""Matrix products, table look-ups, and the reshaping around them."""

import math
from collections.abc import Callable

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.ops.declaration import op
from tfraw.ops.shapes import like, sizes


@op
def dense(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None = None) -> tf.Tensor:
    """Connect every input to every output: [..., inputs] -> [..., units].

    y = x @ kernel + bias
    """
    kernel = like(x, kernel)
    if len(x.shape) == 2 or len(kernel.shape) > 2:
        y = tf.matmul(x, kernel)
    else:  # one product of all the rows is faster than many small ones
        *leading, inputs = sizes(x)
        y = tf.reshape(tf.matmul(tf.reshape(x, [-1, inputs]), kernel), [*leading, sizes(kernel)[1]])
    return y if bias is None else y + tf.cast(bias, x.dtype)


@op
def flatten(x: tf.Tensor) -> tf.Tensor:
    """Lay each example out as one row: [batch, ...] -> [batch, features].

    y[n, (i * width + j) * channels + c] = x[n, i, j, c]
    """
    return tf.reshape(x, [-1, math.prod(sizes(x)[1:])])


@op
def embedding(ids: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    """Look up a vector for each token: [batch, time] -> [batch, time, dimension].

        y[n, t] = table[ids[n, t]]

    The gradient is sparse: a `tf.IndexedSlices` with one row for each look-up.
    """
    return tf.gather(table, ids)


@op
def time_distributed(x: tf.Tensor, function: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Apply one function, with the same weights, at every position: [batch, time, ...] both ways.

    y[n, t] = function(x[n, t])
    """
    if len(x.shape) < 3:
        raise TfrawError(
            "time_distributed needs [samples, time steps, features] and got shape "
            f"{list(x.shape)}; a recurrent layer before it must return sequences"
        )
    batch, time, *features = sizes(x)
    y = function(tf.reshape(x, [-1, *features]))  # every position becomes an example of its own
    return tf.reshape(y, [batch, time, *sizes(y)[1:]])
