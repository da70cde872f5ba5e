"""An optimizer of your own names its slots and writes one update.

Schedules, clipping, sparse gradients and checkpoints come from the base class.
"""

import tfraw
import tensorflow as tf
from tfraw.optimizers import Optimizer


class Adagrad(Optimizer):
    """Slow down each weight by all the gradient it has seen (Duchi, Hazan and Singer, 2011)."""

    slot_names = ("sum_of_squares",)

    def update(self, variable, gradient, rate, sum_of_squares):
        sum_of_squares.assign_add(tf.square(gradient))
        variable.assign_sub(rate * gradient / (tf.sqrt(sum_of_squares) + 1e-8))


result = tfraw.train(model="mlp", optimizer=Adagrad, learning_rate=0.02, steps=500)
print(f"test accuracy {result.test_accuracy:.4f}")
