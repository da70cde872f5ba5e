"""The right answers that tfraw has in another form, with the signatures of the exercises."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops, reference
from tfraw.optimizers import Adam


def network(x: tf.Tensor, **weights: tf.Tensor) -> tf.Tensor:
    *hidden, last = [(weights[f"w{i}"], weights[f"b{i}"]) for i in range(1, len(weights) // 2 + 1)]
    for kernel, bias in hidden:
        if len(kernel.shape) == 4:
            x = ops.max_pool(ops.relu(ops.conv2d(x, kernel, bias)))
        else:
            x = ops.relu(ops.dense(ops.flatten(x), kernel, bias))
    return ops.dense(x, *last)


def conv_backward(x: np.ndarray, kernel: np.ndarray, dy: np.ndarray) -> tuple[np.ndarray, ...]:
    gradients = reference.conv2d(x, kernel, padding="VALID")[1](dy)
    return gradients["x"], gradients["kernel"]


def pool_backward(x: np.ndarray, dy: np.ndarray) -> np.ndarray:
    return reference.max_pool(x)[1](dy)["x"]


def adam(weights: Any, gradient: tf.Tensor, mean: Any, square: Any, t: int, rate: float) -> None:
    optimizer = Adam([])
    optimizer.step.assign(t - 1)
    optimizer.update(weights, gradient, tf.constant(rate, weights.dtype), mean, square)


def tape(records: list[Any], loss: str) -> dict[str, Any]:
    gradients = {loss: 1.0}
    for output, inputs, backward in reversed(records):
        if output in gradients:
            for name, share in zip(inputs, backward(gradients[output]), strict=True):
                gradients[name] = gradients.get(name, 0) + share
    return gradients


def attention(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, causal: bool = True, scaled: bool = True
) -> tf.Tensor:
    scale = 1 if scaled else math.sqrt(queries.shape[-1])  # this undoes the op's own division
    return ops.attention(scale * queries, keys, values, causal=causal)
