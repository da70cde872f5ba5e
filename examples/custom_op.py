"""An op of your own with a gradient of your own, checked against finite differences."""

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
assert tfraw.gradcheck(swish, x).passed
(wrong,) = tfraw.gradcheck(careless_swish, x).variables
assert not wrong.passed
print(f"careless: the tape says {wrong.tape:.3f}, and the slope is {wrong.finite_difference:.3f}")


def network(input_shape, classes, seed, dtype):
    return MLP(input_shape, classes, seed, dtype, hidden=128, activation=swish)


assert tfraw.gradcheck(model=network).passed
print(f"test accuracy {tfraw.train(model=network, epochs=1).test_accuracy:.4f}")
