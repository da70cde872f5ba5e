"""The layers that own a kernel or a table."""

from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.layers.initializers import Initializer, glorot_uniform, small_uniform, zeros
from tfraw.layers.layer import Layer
from tfraw.ops.padding import Padding


class Dense(Layer):
    """[..., inputs] -> [..., units]."""

    def __init__(
        self,
        inputs: int,
        units: int,
        key: ops.Key,
        *,
        use_bias: bool = True,
        initializer: Initializer = glorot_uniform,
        bias_initializer: Initializer = zeros,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.kernel = tf.Variable(initializer([inputs, units], key, dtype), name="kernel")
        self.bias = _bias(units, bias_initializer, key, dtype) if use_bias else None

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.dense(x, self.kernel, self.bias)


class Conv2D(Layer):
    """[batch, height, width, channels] -> [batch, new height, new width, filters].

    It does not pad unless asked to, as in Keras. `ops.conv2d` does: its default is SAME.
    With as many `groups` as channels, it is a depthwise convolution.
    """

    def __init__(
        self,
        channels: int,
        filters: int,
        size: int,
        key: ops.Key,
        *,
        strides: int = 1,
        padding: Padding = "VALID",
        dilations: int = 1,
        groups: int = 1,
        data_format: str = "NHWC",
        use_bias: bool = True,
        initializer: Initializer = glorot_uniform,
        bias_initializer: Initializer = zeros,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.window = (strides, padding, dilations, data_format)
        if channels % groups or filters % groups:
            raise TfrawError(
                f"{channels} channels and {filters} filters do not split into {groups} equal groups"
            )
        shape = [size, size, channels // groups, filters]
        self.kernel = tf.Variable(initializer(shape, key, dtype), name="kernel")
        self.bias = _bias(filters, bias_initializer, key, dtype) if use_bias else None

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.conv2d(x, self.kernel, self.bias, *self.window)


class Conv2DTranspose(Layer):
    """[batch, height, width, channels] -> [batch, larger height, larger width, filters]."""

    def __init__(
        self,
        channels: int,
        filters: int,
        size: int,
        key: ops.Key,
        *,
        strides: int = 1,
        padding: Padding = "VALID",
        use_bias: bool = True,
        initializer: Initializer = glorot_uniform,
        bias_initializer: Initializer = zeros,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.window = (strides, padding)
        drawn = initializer([size, size, channels, filters], key, dtype)  # by its true fan-in
        self.kernel = tf.Variable(tf.transpose(drawn, [0, 1, 3, 2]), name="kernel")
        self.bias = _bias(filters, bias_initializer, key, dtype) if use_bias else None

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.conv2d_transpose(x, self.kernel, self.bias, *self.window)


class Embedding(Layer):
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

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.embedding(x, self.table)


def _bias(units: int, initializer: Initializer, key: ops.Key, dtype: tf.DType) -> tf.Variable:
    return tf.Variable(initializer([units], key.fold(0), dtype), name="bias")
