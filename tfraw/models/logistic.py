"""Softmax regression: the network with no hidden layer."""

import math

import tensorflow as tf

from tfraw import ops
from tfraw.layers.initializers import constant, truncated_normal


class Logistic(tf.Module):
    """One template for each class; an image's score is how well it matches."""

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        key, pixels = ops.Key(seed).fold(1), math.prod(input_shape)
        self.output_kernel = tf.Variable(truncated_normal([pixels, classes], key, dtype))
        self.output_bias = tf.Variable(constant(0.1)([classes], key, dtype))

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        with tf.name_scope("output"):
            x = ops.flatten(x)  # [batch, 784]
            return ops.dense(x, self.output_kernel, self.output_bias)  # [batch, 10]
