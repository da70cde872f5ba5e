"""Self-attention, with its two dense layers."""

from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.layers.layer import Layer
from tfraw.layers.linear import Dense


class Attention(Layer):
    """Self-attention over [batch, time, features], with rotary positions."""

    def __init__(
        self,
        features: int,
        heads: int,
        key: ops.Key,
        *,
        causal: bool = False,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.qkv = Dense(features, 3 * features, key, dtype=dtype)
        self.mix = Dense(features, features, key.fold(1), dtype=dtype)

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        q, k, v = tf.split(ops.time_distributed(x, self.qkv), 3, axis=-1)
        q, k = ops.rotary(q, self.heads), ops.rotary(k, self.heads)
        y = ops.attention(q, k, v, self.heads, self.causal, lengths)
        return ops.time_distributed(y, self.mix)
