"""Softmax cross-entropy. Check it with: python -m exercises.check cross_entropy"""

import tensorflow as tf


def cross_entropy(logits, targets):
    """Return each example's loss, [batch], from logits and one-hot targets, [batch, classes].

    Use tf.exp, tf.math.log and reductions, but nothing from tf.nn. A logit may be 1,000.
    """
    log_probabilities = ...  # [batch, classes]
    losses = ...  # [batch]
    return losses
