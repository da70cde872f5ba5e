"""The backward pass of a convolution. Check it with: python -m exercises.check conv_backward"""

import numpy as np


def conv_backward(x, kernel, dy):
    """Return the loss's gradients by x and by the kernel, given its gradient dy by the output.

    x is [batch, height, width, channels], and the kernel [rows, columns, channels, filters]. The
    padding is VALID and the stride 1, so dy is [batch, height - rows + 1, width - columns + 1,
    filters]. Use no TensorFlow.
    """
    dx, dkernel = np.zeros_like(x), np.zeros_like(kernel)
    rows, columns = kernel.shape[:2]
    for i in range(dy.shape[1]):
        for j in range(dy.shape[2]):
            window = x[:, i : i + rows, j : j + columns]  # what output (i, j) was made from
            ...  # add this output's share to dkernel, and to dx
    return dx, dkernel
