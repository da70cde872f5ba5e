"""How wrong, and how right, a network is.

The cross-entropies start from logits: the logarithm of a rounded softmax would lose the small
probabilities that matter most. Where targets must have the shape of the outputs, that is checked,
because [n] against [n, 1] would broadcast to [n, n] in silence.
"""

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.ops.declaration import op


@op
def categorical_cross_entropy(
    logits: tf.Tensor, targets: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """The loss of each example against one-hot targets: [..., classes] -> [...].

    t = (1 - smoothing) * targets + smoothing / classes
    y = -sum_k t[k] * log(softmax(logits)[k])
    """
    targets = (1 - smoothing) * targets + smoothing / logits.shape[-1]
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=-1)


@op
def sparse_cross_entropy(logits: tf.Tensor, labels: tf.Tensor, smoothing: float = 0.0) -> tf.Tensor:
    """The same loss against integer labels, with no one-hot table: [..., classes] -> [...].

    p = softmax(logits)
    y = -(1 - smoothing) * log(p[label]) - smoothing * mean_k log(p[k])
    """
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    if not smoothing:
        return loss
    return (1 - smoothing) * loss - smoothing * tf.reduce_mean(tf.nn.log_softmax(logits), axis=-1)


@op
def binary_cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """The loss of yes-or-no labels, each with a logit of its own: [..., labels] -> [...].

    p = sigmoid(logits)
    y = -mean_k (targets[k] * log(p[k]) + (1 - targets[k]) * log(1 - p[k]))
    """
    return tf.reduce_mean(
        tf.nn.softplus(logits) - tf.ensure_shape(targets, logits.shape) * logits, axis=-1
    )


@op
def mean_squared_error(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """The loss of each example's predicted numbers: [..., values] -> [...].

    y = mean_k (predictions[k] - targets[k])^2
    """
    errors = predictions - tf.ensure_shape(targets, predictions.shape)
    return tf.reduce_mean(tf.square(errors), axis=-1)


@op
def correct(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Mark each example whose highest score is its label's: [..., classes] -> [...].

    y = 1 if argmax(logits) == label, else 0
    """
    guesses, labels = tf.argmax(logits, axis=-1), tf.cast(labels, tf.int64)
    if not labels.shape.is_compatible_with(guesses.shape):  # or they would broadcast
        raise TfrawError(
            f"the labels have shape {labels.shape}; expected one class number for each row of "
            f"logits, {guesses.shape}. Other targets need another metric"
        )
    return tf.cast(guesses == labels, logits.dtype)


@op
def accuracy(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The share of examples that are classified correctly.

    y = mean(argmax(logits) == labels)
    """
    return tf.reduce_mean(correct(logits, labels))


@op
def l1_penalty(weights: tf.Tensor, strength: float = 0.01) -> tf.Tensor:
    """A cost that pushes weights to exactly zero.

    y = strength * sum(|weights|)
    """
    return strength * tf.reduce_sum(tf.abs(weights))


@op
def l2_penalty(weights: tf.Tensor, strength: float = 0.01) -> tf.Tensor:
    """A cost that keeps weights small.

    y = strength * sum(weights^2)
    """
    return strength * tf.reduce_sum(tf.square(weights))
