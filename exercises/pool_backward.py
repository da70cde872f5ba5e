"""The backward pass of max pooling. Check it with: python -m exercises.check pool_backward"""

import numpy as np


def pool_backward(x, dy):
    """Return the loss's gradient by x, given its gradient dy by the output of 2x2 max pooling.

    x is [batch, height, width, channels], with even sides and no ties. dy has half its sides.
    Use no TensorFlow.
    """
    dx = np.zeros_like(x)
    for i in range(dy.shape[1]):
        for j in range(dy.shape[2]):
            window = x[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2]  # [batch, 2, 2, channels]
            ...  # fill in this window of dx
    return dx
