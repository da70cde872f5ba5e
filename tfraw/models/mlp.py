"""A multi-layer perceptron with one hidden layer. The shapes in the comments are MNIST's."""

import math
from collections.abc import Callable

import tensorflow as tf

from tfraw import ops
from tfraw.layers.initializers import truncated_normal


class MLP(tf.Module):
    """Pixels -> hidden units -> a score for each class."""

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        hidden: int = 500,
        activation: Callable[[tf.Tensor], tf.Tensor] = ops.relu,
    ) -> None:
        super().__init__()
        self.activation = activation
        key, pixels = ops.Key(seed), math.prod(input_shape)

        # Random kernels make the units differ; a small positive bias starts each ReLU alive.
        self.dense1_kernel = tf.Variable(truncated_normal([pixels, hidden], key.fold(1), dtype))
        self.dense1_bias = tf.Variable(0.1 * tf.ones([hidden], dtype))
        self.output_kernel = tf.Variable(truncated_normal([hidden, classes], key.fold(2), dtype))
        self.output_bias = tf.Variable(0.1 * tf.ones([classes], dtype))

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        with tf.name_scope("dense1"):
            x = ops.flatten(x)  # [batch, 784]
            x = ops.dense(x, self.dense1_kernel, self.dense1_bias)  # [batch, 500]
            x = self.activation(x)
        with tf.name_scope("output"):
            return ops.dense(x, self.output_kernel, self.output_bias)  # [batch, 10]
