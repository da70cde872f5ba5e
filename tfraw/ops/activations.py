"""The non-linear functions between layers."""

import math

import tensorflow as tf

from tfraw.ops.declaration import op


@op
def relu(x: tf.Tensor) -> tf.Tensor:
    """The rectifier: pass what is positive.

    y = max(x, 0)
    """
    return tf.nn.relu(x)


@op
def leaky_relu(x: tf.Tensor, slope: float = 0.2) -> tf.Tensor:
    """A rectifier that lets a little of the negative side through, so that no unit dies.

    y = x if x > 0, else slope * x
    """
    return tf.nn.leaky_relu(x, slope)


@op
def gelu(x: tf.Tensor, approximate: bool = False) -> tf.Tensor:
    """A smooth rectifier (Hendrycks and Gimpel, 2016): x times the normal distribution at x.

    y = x * (1 + erf(x / sqrt(2))) / 2
    y = x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2, if approximate, as in GPT-2
    """
    if approximate:
        return x * (1 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2
    return x * (1 + tf.math.erf(x / math.sqrt(2))) / 2


@op
def silu(x: tf.Tensor) -> tf.Tensor:
    """The sigmoid linear unit, or swish: a smooth rectifier in which x is its own gate.

    y = x * sigmoid(x)
    """
    return x * tf.sigmoid(x)


@op
def sigmoid(x: tf.Tensor) -> tf.Tensor:
    """Squash into (0, 1).

    y = 1 / (1 + exp(-x))
    """
    return tf.sigmoid(x)


@op
def tanh(x: tf.Tensor) -> tf.Tensor:
    """Squash into (-1, 1).

    y = (exp(x) - exp(-x)) / (exp(x) + exp(-x))
    """
    return tf.tanh(x)


@op
def softmax(logits: tf.Tensor) -> tf.Tensor:
    """Turn scores into probabilities, along the last axis.

    y[k] = exp(logits[k]) / sum_j exp(logits[j])
    """
    return tf.nn.softmax(logits)


@op
def antirectifier(x: tf.Tensor) -> tf.Tensor:
    """Keep both signs, as twice as many positive features. A constant row gives zeros.

    u = (x - mean(x)) / |x - mean(x)|
    y = concat(relu(u), relu(-u))
    """
    # The rounded mean of a constant row can miss it, and normalising would blow that error up.
    # Shifting by the first entry changes nothing else, and makes such a row exactly zero.
    shifted = x - tf.stop_gradient(x[..., :1])
    centred = shifted - tf.reduce_mean(shifted, axis=-1, keepdims=True)
    squared_norm = tf.reduce_sum(tf.square(centred), axis=-1, keepdims=True)
    unit = centred * tf.math.rsqrt(tf.maximum(squared_norm, 1e-12))
    return tf.concat([tf.nn.relu(unit), tf.nn.relu(-unit)], axis=-1)
