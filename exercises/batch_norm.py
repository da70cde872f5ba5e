"""Batch normalisation in training. Check it with: python -m exercises.check batch_norm"""

import tensorflow as tf


def batch_norm(x, gamma, beta, epsilon=1e-3):
    """Return the normalised x, [batch, height, width, channels], and its mean and variance.

    gamma, beta, the mean and the variance each have one value for each channel. The variance is
    the biased one, and epsilon is added to it only to normalise. Use nothing from tf.nn.
    """
    mean = ...  # [channels]
    variance = ...  # [channels]
    y = ...  # like x
    return y, mean, variance
