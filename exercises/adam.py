"""One update of Adam. Check it with: python -m exercises.check adam"""

import tensorflow as tf


def adam(weights, gradient, mean, square, t, rate):
    """Update three tf.Variables in place: the weights, and two running means that start at zero.

    t counts the steps from 1. The mean of the gradient decays by 0.9, and the mean of its square
    by 0.999. Correct the step for the bias of both, and add 1e-8 to the square root that you
    divide by: after its correction, as in the paper, or before it, as in TensorFlow 1. Use no
    ready-made optimizer.
    """
    ...  # mean.assign
    ...  # square.assign
    ...  # weights.assign_sub
