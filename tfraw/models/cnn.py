"""The assignment's convolutional network. The shapes in the comments are MNIST's."""

import math
from collections.abc import Callable

import tensorflow as tf

from tfraw import ops
from tfraw.layers.initializers import truncated_normal


class CNN(tf.Module):
    """Two rounds of convolution and pooling, a hidden dense layer, and a score for each class."""

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        filters: tuple[int, int] = (32, 64),
        hidden: int = 1024,
        activation: Callable[[tf.Tensor], tf.Tensor] = ops.relu,
    ) -> None:
        super().__init__()
        self.activation = activation
        height, width, channels = input_shape
        first, second = filters
        features = math.ceil(height / 4) * math.ceil(width / 4) * second  # after pooling twice

        def kernel(layer: int, shape: list[int]) -> tf.Variable:
            return tf.Variable(truncated_normal(shape, ops.Key(seed).fold(layer), dtype))

        def bias(size: int) -> tf.Variable:
            return tf.Variable(0.1 * tf.ones([size], dtype))  # positive, so each ReLU starts alive

        self.conv1_kernel, self.conv1_bias = kernel(1, [5, 5, channels, first]), bias(first)
        self.conv2_kernel, self.conv2_bias = kernel(2, [5, 5, first, second]), bias(second)
        self.dense1_kernel, self.dense1_bias = kernel(3, [features, hidden]), bias(hidden)
        self.output_kernel, self.output_bias = kernel(4, [hidden, classes]), bias(classes)

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        with tf.name_scope("conv1"):
            x = ops.conv2d(x, self.conv1_kernel, self.conv1_bias)  # [batch, 28, 28, 32]
            x = self.activation(x)
            x = ops.max_pool(x, size=2)  # [batch, 14, 14, 32]
        with tf.name_scope("conv2"):
            x = ops.conv2d(x, self.conv2_kernel, self.conv2_bias)  # [batch, 14, 14, 64]
            x = self.activation(x)
            x = ops.max_pool(x, size=2)  # [batch, 7, 7, 64]
        with tf.name_scope("dense1"):
            x = ops.flatten(x)  # [batch, 3136]
            x = ops.dense(x, self.dense1_kernel, self.dense1_bias)  # [batch, 1024]
            x = self.activation(x)
        with tf.name_scope("output"):
            return ops.dense(x, self.output_kernel, self.output_bias)  # [batch, 10]
