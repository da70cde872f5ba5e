"""The model, task and optimizer of the run `custom`."""

import tensorflow as tf

from tfraw import layers, ops
from tfraw.optimizers import Optimizer
from tfraw.tasks import Regress


class Net(tf.Module):
    def __init__(self, input_shape, classes):
        self.hidden = layers.Dense(input_shape[0], 4, ops.Key(1))
        self.output = layers.Dense(4, classes, ops.Key(2))

    def __call__(self, x):
        return self.output(ops.tanh(self.hidden(x)))


class AbsoluteError(Regress):
    def loss(self, outputs, targets):
        return tf.reduce_mean(tf.abs(outputs - targets), axis=-1)


class Adagrad(Optimizer):
    slot_names = ("total",)

    def update(self, variable, gradient, rate, total):
        total.assign_add(tf.square(gradient))
        variable.assign_sub(rate * gradient / (tf.sqrt(total) + 1e-8))
