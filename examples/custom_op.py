"""An op of your own with a gradient of your own, and its unit test."""

import tfraw
import numpy as np
import tensorflow as tf
from tfraw.models import MLP


@tf.custom_gradient
def swish(x):
    """y = x * sigmoid(x) (Ramachandran, Zoph and Le, 2017)."""
    gate = tf.sigmoid(x)
    return x * gate, lambda dy: dy * (gate + x * gate * (1 - gate))


@tf.custom_gradient
def careless_swish(x):
    """The same, but its gradient forgets that the gate depends on x too."""
    gate = tf.sigmoid(x)
    return x * gate, lambda dy: dy * gate


x = np.linspace(-3, 3, 12).reshape(3, 4)
print(tfraw.check_op(swish, x, reference=lambda x: x / (1 + np.exp(-x))))
try:
    tfraw.check_op(careless_swish, x)
except AssertionError as failure:
    print(failure)


def network(input_shape, classes, seed, dtype):
    return MLP(input_shape, classes, seed, dtype, hidden=128, activation=swish)


assert tfraw.gradcheck(model=network).passed
print(f"test accuracy {tfraw.train(model=network, epochs=1).test_accuracy:.4f}")
