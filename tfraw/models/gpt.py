"""A small GPT: a transformer that predicts each next character. The shapes are the recipe's."""

from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.layers.initializers import glorot_uniform, truncated_normal
from tfraw.models.key_value_cache import KeyValueCache, causal_attention


class Block(tf.Module):
    """Self-attention mixes the positions. Then a position-wise feed-forward network follows."""

    def __init__(self, width: int, heads: int, key: ops.Key, dtype: tf.DType) -> None:
        super().__init__()
        self.heads = heads
        self.attention_gamma = tf.Variable(tf.ones([width], dtype))
        self.qkv_kernel = tf.Variable(glorot_uniform([width, 3 * width], key.fold(0), dtype))
        # Both branches end in zeros, so a new block passes its input on unchanged.
        self.mix_kernel = tf.Variable(tf.zeros([width, width], dtype))
        self.mlp_gamma = tf.Variable(tf.ones([width], dtype))
        self.up_kernel = tf.Variable(glorot_uniform([width, 4 * width], key.fold(1), dtype))
        self.down_kernel = tf.Variable(tf.zeros([4 * width, width], dtype))

    def __call__(self, x: tf.Tensor, cache: KeyValueCache | None = None) -> tuple[tf.Tensor, Any]:
        h = ops.layer_norm(x, self.attention_gamma)  # [batch, 64, 128]
        q, k, v = tf.split(ops.dense(h, self.qkv_kernel), 3, axis=-1)  # each [batch, 64, 128]
        start = 0 if cache is None else cache.position
        q, k = ops.rotary(q, self.heads, start), ops.rotary(k, self.heads, start)
        h, cache = causal_attention(q, k, v, cache, self.heads)  # [batch, 64, 128]
        x += ops.dense(h, self.mix_kernel)

        h = ops.layer_norm(x, self.mlp_gamma)
        h = ops.relu(ops.dense(h, self.up_kernel))  # [batch, 64, 512]
        return x + ops.dense(h, self.down_kernel), cache  # [batch, 64, 128]


class GPT(tf.Module):
    """Token ids -> blocks -> a score for each token that could come next, at every position."""

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        hidden: int = 128,
        blocks: int = 3,
        heads: int = 4,
    ) -> None:
        super().__init__()
        key, (self.context,) = ops.Key(seed), input_shape
        self.heads, self.key_width = heads, hidden
        self.embedding = tf.Variable(truncated_normal([classes, hidden], key.fold(0), dtype, 0.3))
        self.blocks = [Block(hidden, heads, key.fold(1 + n), dtype) for n in range(blocks)]
        self.output_gamma = tf.Variable(tf.ones([hidden], dtype))
        self.output_kernel = tf.Variable(truncated_normal([hidden, classes], key, dtype, 0.02))

    def __call__(
        self, ids: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        x = self.embed(ids)
        for n, block in enumerate(self.blocks):
            with tf.name_scope(f"block{n + 1}"):
                x, _ = block(x)
        return self.head(x)

    def embed(self, ids: tf.Tensor, start: Any = 0) -> tf.Tensor:
        return ops.embedding(ids, self.embedding)  # [batch, 64, 128]

    def head(self, x: tf.Tensor) -> tf.Tensor:
        with tf.name_scope("output"):
            x = ops.layer_norm(x, self.output_gamma)
            return ops.dense(x, self.output_kernel)  # [batch, 64, tokens]
