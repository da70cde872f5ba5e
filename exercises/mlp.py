"""The multi-layer perceptron. Check it with: python -m exercises.check mlp"""

import tensorflow as tf


def mlp(x, w1, b1, w2, b2):
    """Return the logits, [batch, classes], for images x, [batch, height, width, 1].

    w1 is [height * width, hidden], and w2 is [hidden, classes]. The hidden layer uses ReLU.
    """
    rows = tf.reshape(x, [len(x), -1])  # [batch, height * width]
    hidden = ...  # [batch, hidden]
    logits = ...  # [batch, classes]
    return logits
