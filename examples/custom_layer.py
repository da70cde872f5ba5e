"""A layer of your own is a `tf.Module`: variables in the constructor, arithmetic in the call."""

import math

import tfraw
import tensorflow as tf
from tfraw import layers, ops


class PReLU(tf.Module):
    """A leaky ReLU that learns each unit's slope (He and others, 2015)."""

    def __init__(self, units):
        super().__init__()
        self.slope = tf.Variable(tf.fill([units], 0.25))

    def __call__(self, x):
        return tf.where(x > 0, x, self.slope * x)


class Network(tf.Module):
    def __init__(self, input_shape, classes, seed):
        super().__init__()
        key = ops.Key(seed)
        self.hidden = layers.Dense(math.prod(input_shape), 128, key.fold(0))
        self.activation = PReLU(128)
        self.output = layers.Dense(128, classes, key.fold(1))

    def __call__(self, x):
        return self.output(self.activation(self.hidden(ops.flatten(x))))


result = tfraw.train(model=Network, epochs=1)
slopes = tfraw.open_run(result, model=Network).model.activation.slope.numpy()
print(f"the slopes went from 0.25 to between {slopes.min():.2f} and {slopes.max():.2f}")
print(f"test accuracy {result.test_accuracy:.4f}")
