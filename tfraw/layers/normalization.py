"""The layers that normalise each example by itself, and so need no moving statistics."""

from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.layers.layer import Layer


class LayerNorm(Layer):
    """Standardises each example, or each position, over its own features."""

    def __init__(self, features: int, dtype: tf.DType = tf.float32, *, center: bool = True) -> None:
        super().__init__()
        self.gamma = tf.Variable(tf.ones([features], dtype), name="gamma")
        self.beta = tf.Variable(tf.zeros([features], dtype), name="beta") if center else None

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.layer_norm(x, self.gamma, self.beta)


class RMSNorm(Layer):
    """Scales each example, or each position, to a root mean square of 1."""

    def __init__(self, features: int, dtype: tf.DType = tf.float32) -> None:
        super().__init__()
        self.gamma = tf.Variable(tf.ones([features], dtype), name="gamma")

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.rms_norm(x, self.gamma)


class GroupNorm(Layer):
    """Standardises each group of an example's channels."""

    def __init__(self, channels: int, groups: int, dtype: tf.DType = tf.float32) -> None:
        super().__init__()
        self.groups = groups
        self.gamma = tf.Variable(tf.ones([channels], dtype), name="gamma")
        self.beta = tf.Variable(tf.zeros([channels], dtype), name="beta")

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        return ops.group_norm(x, self.gamma, self.beta, self.groups)
