"""The layers that own a kernel or a table."""

import tensorflow as tf

from tfraw import ops
from tfraw.layers.initializers import Initializer, glorot_uniform, small_uniform, zeros


class Dense(tf.Module):
    """[batch, inputs] -> [batch, units]."""

    def __init__(
        self,
        inputs: int,
        units: int,
        key: ops.Key,
        *,
        initializer: Initializer = glorot_uniform,
        bias_initializer: Initializer = zeros,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.kernel = tf.Variable(initializer([inputs, units], key, dtype), name="kernel")
        self.bias = tf.Variable(bias_initializer([units], key.fold(0), dtype), name="bias")

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return ops.dense(x, self.kernel, self.bias)


class Conv2D(tf.Module):
    """[batch, height, width, channels] -> [batch, new height, new width, filters]."""

    def __init__(
        self,
        channels: int,
        filters: int,
        size: int,
        key: ops.Key,
        *,
        strides: int = 1,
        padding: str = "VALID",
        dilations: int = 1,
        data_format: str = "NHWC",
        initializer: Initializer = glorot_uniform,
        bias_initializer: Initializer = zeros,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.window = (strides, padding, dilations, data_format)
        shape = [size, size, channels, filters]
        self.kernel = tf.Variable(initializer(shape, key, dtype), name="kernel")
        self.bias = tf.Variable(bias_initializer([filters], key.fold(0), dtype), name="bias")

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return ops.conv2d(x, self.kernel, self.bias, *self.window)


class Embedding(tf.Module):
    """Token ids, [batch, time] -> [batch, time, dimension]."""

    def __init__(
        self,
        vocabulary: int,
        dimension: int,
        key: ops.Key,
        *,
        initializer: Initializer = small_uniform,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.table = tf.Variable(initializer([vocabulary, dimension], key, dtype), name="table")

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        return ops.embedding(ids, self.table)
