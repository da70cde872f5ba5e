"""GPT-2 (Radford and others, 2019). The defaults and the shapes are those of its smallest size."""

import itertools
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.layers.initializers import Initializer, small_normal
from tfraw.models.key_value_cache import KeyValueCache, causal_attention
from tfraw.ops.shapes import like


class Block(tf.Module):
    """Self-attention, then a position-wise feed-forward network. Each adds to its input."""

    def __init__(
        self, width: int, heads: int, inner: int, epsilon: float, kernel: Any, dtype: tf.DType
    ) -> None:
        super().__init__()
        self.heads, self.epsilon = heads, epsilon

        def vector(size: int, value: float = 0) -> tf.Variable:
            return tf.Variable(tf.constant(value, dtype, [size]))

        self.attention_gamma, self.attention_beta = vector(width, 1), vector(width)
        self.qkv_kernel, self.qkv_bias = kernel(width, 3 * width), vector(3 * width)
        self.mix_kernel, self.mix_bias = kernel(width, width), vector(width)
        self.mlp_gamma, self.mlp_beta = vector(width, 1), vector(width)
        self.up_kernel, self.up_bias = kernel(width, inner), vector(inner)
        self.down_kernel, self.down_bias = kernel(inner, width), vector(width)

    def __call__(self, x: tf.Tensor, cache: KeyValueCache | None = None) -> tuple[tf.Tensor, Any]:
        h = ops.layer_norm(x, self.attention_gamma, self.attention_beta, self.epsilon)
        h = ops.dense(h, self.qkv_kernel, self.qkv_bias)  # [batch, time, 2304]
        q, k, v = tf.split(h, 3, axis=-1)  # each [batch, time, 768]
        h, cache = causal_attention(q, k, v, cache, self.heads)  # [batch, time, 768]
        x += ops.dense(h, self.mix_kernel, self.mix_bias)

        h = ops.layer_norm(x, self.mlp_gamma, self.mlp_beta, self.epsilon)
        h = ops.dense(h, self.up_kernel, self.up_bias)  # [batch, time, 3072]
        h = ops.gelu(h, approximate=True)
        return x + ops.dense(h, self.down_kernel, self.down_bias), cache  # [batch, time, 768]


class GPT2(tf.Module):
    """Token ids -> a score for each token that could come next. Its positions are learnt."""

    def __init__(
        self,
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        *,
        width: int = 768,
        blocks: int = 12,
        heads: int = 12,
        inner: int = 3072,
        context: int = 1024,
        epsilon: float = 1e-5,
        initializer: Initializer = small_normal,
    ) -> None:
        super().__init__()
        self.context, self.heads, self.key_width, self.epsilon = context, heads, width, epsilon
        keys = map(ops.Key(seed).fold, itertools.count())

        def kernel(*shape: int) -> tf.Variable:
            return tf.Variable(initializer(shape, next(keys), dtype))

        self.token_embedding = kernel(classes, width)
        self.position_embedding = kernel(context, width)
        self.blocks = {
            f"block{n + 1}": Block(width, heads, inner, epsilon, kernel, dtype)
            for n in range(blocks)
        }
        self.output_gamma = tf.Variable(tf.ones([width], dtype))
        self.output_beta = tf.Variable(tf.zeros([width], dtype))

    def __call__(
        self, ids: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        x = self.embed(ids)
        for name, block in self.blocks.items():
            with tf.name_scope(name):
                x, _ = block(x)
        return self.head(x)

    def embed(self, ids: tf.Tensor, start: Any = 0) -> tf.Tensor:
        positions = start + tf.range(tf.shape(ids)[1])
        x = ops.embedding(ids, self.token_embedding)  # [batch, time, 768]
        return x + ops.embedding(positions, self.position_embedding)

    def head(self, x: tf.Tensor) -> tf.Tensor:
        """The weights are tied: a token's score is the product with its own embedding."""
        with tf.name_scope("output"):
            x = ops.layer_norm(x, self.output_gamma, self.output_beta, self.epsilon)
            table = like(x, self.token_embedding)  # XLA would copy it, if it were transposed first
            return tf.matmul(x, table, transpose_b=True)  # [batch, time, 50257]
