"""Llama (Touvron and others, 2023). The defaults and the shapes are those of SmolLM2-135M.

Beside GPT-2, it has no biases, RMS normalisation, rotary positions, fewer heads of keys than of
queries, and a gate in its feed-forward network.
"""

import itertools
from typing import Any, NamedTuple

import tensorflow as tf

from tfraw import ops
from tfraw.layers.initializers import Initializer, small_normal
from tfraw.models.key_value_cache import KeyValueCache, causal_attention
from tfraw.ops.shapes import like


class Heads(NamedTuple):
    queries: int
    keys: int
    width: int  # of one head
    base: float  # of the rotary positions


class Block(tf.Module):
    """Self-attention, then a gated position-wise feed-forward network. Each adds to its input."""

    def __init__(
        self, width: int, heads: Heads, inner: int, epsilon: float, kernel: Any, dtype: tf.DType
    ) -> None:
        super().__init__()
        self.heads, self.epsilon = heads, epsilon
        self.attention_gamma = tf.Variable(tf.ones([width], dtype))
        self.query_kernel = kernel(width, heads.queries * heads.width)
        self.key_kernel = kernel(width, heads.keys * heads.width)
        self.value_kernel = kernel(width, heads.keys * heads.width)
        self.mix_kernel = kernel(heads.queries * heads.width, width)
        self.mlp_gamma = tf.Variable(tf.ones([width], dtype))
        self.gate_kernel, self.up_kernel = kernel(width, inner), kernel(width, inner)
        self.down_kernel = kernel(inner, width)

    def __call__(self, x: tf.Tensor, cache: KeyValueCache | None = None) -> tuple[tf.Tensor, Any]:
        heads, key_heads, _, base = self.heads
        start = 0 if cache is None else cache.position
        h = ops.rms_norm(x, self.attention_gamma, self.epsilon)  # [batch, time, 576]
        q = ops.rotary(ops.dense(h, self.query_kernel), heads, start, base)  # [batch, time, 576]
        k = ops.rotary(ops.dense(h, self.key_kernel), key_heads, start, base)  # [batch, time, 192]
        v = ops.dense(h, self.value_kernel)  # [batch, time, 192]
        h, cache = causal_attention(q, k, v, cache, heads, key_heads)  # [batch, time, 576]
        x += ops.dense(h, self.mix_kernel)

        h = ops.rms_norm(x, self.mlp_gamma, self.epsilon)
        gate = ops.silu(ops.dense(h, self.gate_kernel))  # [batch, time, 1536]
        h = gate * ops.dense(h, self.up_kernel)
        return x + ops.dense(h, self.down_kernel), cache  # [batch, time, 576]


class Llama(tf.Module):
    """Token ids -> a score for each token that could come next."""

    def __init__(
        self,
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        *,
        width: int = 576,
        blocks: int = 30,
        heads: int = 9,
        key_heads: int = 3,
        head_width: int = 64,
        inner: int = 1536,
        context: int = 8192,
        base: float = 100_000,
        epsilon: float = 1e-5,
        is_tied: bool = True,
        initializer: Initializer = small_normal,
    ) -> None:
        super().__init__()
        self.context, self.heads, self.epsilon = context, heads, epsilon
        self.key_width = key_heads * head_width
        keys = map(ops.Key(seed).fold, itertools.count())

        def kernel(*shape: int) -> tf.Variable:
            return tf.Variable(initializer(shape, next(keys), dtype))

        sizes = width, Heads(heads, key_heads, head_width, base), inner, epsilon
        self.token_embedding = kernel(classes, width)
        self.blocks = {f"block{n + 1}": Block(*sizes, kernel, dtype) for n in range(blocks)}
        self.output_gamma = tf.Variable(tf.ones([width], dtype))
        self.output_embedding = self.token_embedding if is_tied else kernel(classes, width)

    def __call__(
        self, ids: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        x = self.embed(ids)
        for name, block in self.blocks.items():
            with tf.name_scope(name):
                x, _ = block(x)
        return self.head(x)

    def embed(self, ids: tf.Tensor, start: Any = 0) -> tf.Tensor:
        return ops.embedding(ids, self.token_embedding)  # [batch, time, 576]

    def head(self, x: tf.Tensor) -> tf.Tensor:
        with tf.name_scope("output"):
            x = ops.rms_norm(x, self.output_gamma, self.epsilon)
            table = like(x, self.output_embedding)  # XLA would copy it, if it were transposed
            return tf.matmul(x, table, transpose_b=True)  # [batch, time, 49152]
