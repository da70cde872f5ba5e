"""The convolutional network. Check it with: python -m exercises.check cnn"""

import tensorflow as tf


def cnn(x, w1, b1, w2, b2, w3, b3, w4, b4):
    """Return the logits, [batch, classes], for images x, [batch, height, width, 1].

    Twice: a convolution (SAME, stride 1), ReLU, and max pooling (2x2, stride 2, SAME). Then a
    dense layer with ReLU, and a dense layer to the classes. A side may be odd: halving rounds up.
    """
    first = ...  # [batch, height / 2, width / 2, filters of w1]
    second = ...  # [batch, height / 4, width / 4, filters of w2]
    hidden = ...  # [batch, columns of w3]
    logits = ...  # [batch, classes]
    return logits
