"""The right answers, with the signatures of the exercises.

An argument with a default is a step that `wrong_answers` replaces.
"""

import operator
from typing import Any

import numpy as np
import tensorflow as tf

from exercises.checker.runners import Function
from tfraw import ops, reference
from tfraw.optimizers import Adam


def network(
    x: tf.Tensor,
    pool: Function = ops.max_pool,
    flatten: Function = ops.flatten,
    dense: Function = lambda x, kernel, bias: ops.relu(ops.dense(x, kernel, bias)),
    **weights: tf.Tensor,
) -> tf.Tensor:
    """Any number of convolutions, a hidden dense layer, and the logits."""
    layers = [(weights[f"w{i}"], weights[f"b{i}"]) for i in range(1, len(weights) // 2 + 1)]
    *convolutions, hidden, last = layers
    for kernel, bias in convolutions:
        x = pool(ops.relu(ops.conv2d(x, kernel, bias)))
    return ops.dense(dense(flatten(x), *hidden), *last)


def conv_backward(x: np.ndarray, kernel: np.ndarray, dy: np.ndarray) -> tuple[np.ndarray, ...]:
    gradients = reference.conv2d(x, kernel, padding="VALID")[1](dy)
    return gradients["x"], gradients["kernel"]


def pool_backward(x: np.ndarray, dy: np.ndarray) -> np.ndarray:
    return reference.max_pool(x)[1](dy)["x"]


def adam(weights: Any, gradient: tf.Tensor, mean: Any, square: Any, t: int, rate: float) -> None:
    """TensorFlow 1's form, which adds epsilon before the bias correction."""
    optimizer = Adam([])
    optimizer.step.assign(t - 1)
    optimizer.update(weights, gradient, tf.constant(rate, weights.dtype), mean, square)


def paper_adam(
    weights: tf.Variable,
    gradient: tf.Tensor,
    mean: tf.Variable,
    square: tf.Variable,
    t: int,
    rate: float,
    direction: Function = lambda m, v, c1, c2: m / c1 / (tf.sqrt(v / c2) + 1e-8),
) -> None:
    """Kingma and Ba's algorithm 1, which adds epsilon after the bias correction."""
    mean.assign(0.9 * mean + 0.1 * gradient)
    square.assign(0.999 * square + 0.001 * gradient**2)
    weights.assign_sub(rate * direction(mean, square, 1 - 0.9**t, 1 - 0.999**t))


def tape(records: list[Any], loss: str, add: Function = operator.add) -> dict[str, Any]:
    gradients = {loss: 1.0}
    for output, inputs, backward in reversed(records):
        if output in gradients:
            for name, share in zip(inputs, backward(gradients[output]), strict=True):
                gradients[name] = add(gradients.get(name, 0), share)
    return gradients


def attention(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return ops.attention(queries, keys, values, causal=True)
