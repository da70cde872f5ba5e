"""Self-attention, with its two dense layers."""

from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.layers.layer import Layer
from tfraw.layers.linear import Dense


class Attention(Layer):
    """Self-attention over [batch, time, features], with rotary positions unless told not to."""

    def __init__(
        self,
        features: int,
        heads: int,
        key: ops.Key,
        *,
        causal: bool = False,
        key_heads: int | None = None,
        rotary: bool = True,
        base: float = 10_000,
        use_bias: bool = True,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.heads, self.key_heads, self.causal = heads, key_heads or heads, causal
        self.base = base if rotary else None
        self.widths = (features, *[features * self.key_heads // heads] * 2)  # of q, k and v
        self.qkv = Dense(features, sum(self.widths), key, use_bias=use_bias, dtype=dtype)
        self.mix = Dense(features, features, key.fold(1), use_bias=use_bias, dtype=dtype)

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        q, k, v = tf.split(self.qkv(x), list(self.widths), axis=-1)
        if self.base:
            q = ops.rotary(q, self.heads, base=self.base)
            k = ops.rotary(k, self.key_heads, base=self.base)
        return self.mix(ops.attention(q, k, v, self.heads, self.causal, lengths, self.key_heads))
