"""The classic wrong answers, each with what to tell a student whose results are the same."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from exercises.checker import answers
from exercises.checker.runners import Function
from tfraw import ops

type WrongAnswers = list[tuple[str, Function]]


def _edited(answer: Function, **edits: Function) -> Function:
    """The right answer, after each named input has been through its edit."""
    return lambda **inputs: answer(
        **{name: edits[name](value) if name in edits else value for name, value in inputs.items()}
    )


def _zero(x: Any) -> Any:
    return 0 * x


def _flip(kernel: Any) -> Any:
    return kernel[::-1, ::-1]


_DENSE: WrongAnswers = [
    ("A ReLU is missing.", partial(answers.network, dense=ops.dense)),
    (
        "Add a layer's bias before its ReLU, not after.",
        partial(answers.network, dense=lambda x, w, b: ops.relu(x @ w) + b),
    ),
    (
        "These are probabilities, not logits. The softmax belongs to the loss.",
        lambda **inputs: tf.nn.softmax(answers.network(**inputs)),
    ),
]
MLP: WrongAnswers = [
    *_DENSE,
    ("A bias is missing: b1.", _edited(answers.network, b1=_zero)),
    ("A bias is missing: b2.", _edited(answers.network, b2=_zero)),
]
CNN: WrongAnswers = [
    *_DENSE,
    ("A bias is missing after each convolution.", _edited(answers.network, b1=_zero, b2=_zero)),
    (
        "Each kernel is flipped. A network's convolution applies it as it is.",
        _edited(answers.network, w1=_flip, w2=_flip),
    ),
    (
        "Max pooling takes a window's largest value, not its mean.",
        partial(answers.network, pool=ops.average_pool),
    ),
    (
        "Flatten with the channels last, as they already are.",
        partial(answers.network, flatten=lambda x: ops.flatten(tf.transpose(x, [0, 3, 1, 2]))),
    ),
]


def _clipped_cross_entropy(logits: tf.Tensor, targets: tf.Tensor, floor: float) -> tf.Tensor:
    return -tf.reduce_sum(targets * tf.math.log(tf.nn.softmax(logits) + floor), -1)


CROSS_ENTROPY: WrongAnswers = [
    (
        f"Small probabilities are cut off at {floor:g}, and with them the loss and its gradient.",
        partial(_clipped_cross_entropy, floor=floor),
    )
    for floor in 10.0 ** -np.arange(5, 16)
]


def _conv_backward_overwriting(x: np.ndarray, kernel: np.ndarray, dy: np.ndarray) -> Any:
    dx, dkernel = answers.conv_backward(x, kernel, dy)
    for i, j in np.ndindex(dy.shape[1:3]):
        share = np.einsum("uvcf,bf->buvc", kernel, dy[:, i, j])
        dx[:, i : i + kernel.shape[0], j : j + kernel.shape[1]] = share
    return dx, dkernel


CONV_BACKWARD: WrongAnswers = [
    ("Each window overwrites the shares of those that it overlaps.", _conv_backward_overwriting),
    (
        "The kernel is flipped. Flip it only to slide it over a padded dy, and then only once.",
        lambda x, kernel, dy: answers.conv_backward(x, _flip(kernel), dy),
    ),
]


def _upsample(y: np.ndarray) -> np.ndarray:
    return y.repeat(2, axis=1).repeat(2, axis=2)


def _pool_backward_across(x: np.ndarray, dy: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    largest = ops.max_pool(tf.constant(x)).numpy().max(axes, keepdims=True)
    return (x == _upsample(largest)) * _upsample(dy)


POOL_BACKWARD: WrongAnswers = [
    ("This is the gradient of average pooling.", lambda x, dy: _upsample(dy) / 4),
    ("The whole window gets dy, and not just its largest value.", lambda x, dy: _upsample(dy)),
    (
        "The mask is right, but it is not multiplied by dy.",
        lambda x, dy: answers.pool_backward(x, np.ones_like(dy)),
    ),
    *[
        (
            "The maximum is over too many axes: each example and channel has its own.",
            partial(_pool_backward_across, axes=axes),
        )
        for axes in [(0,), (3,), (0, 3)]
    ],
]


def _batch_norm(divisor: Function, unbiased: bool = False) -> Function:
    def batch_norm(x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float = 1e-3) -> Any:
        mean, variance = tf.nn.moments(x, [0, 1, 2])
        n = x.shape[:3].num_elements()
        variance *= n / (n - 1) if unbiased else 1
        return (x - mean) / divisor(variance, epsilon) * gamma + beta, mean, variance

    return batch_norm


BATCH_NORM: WrongAnswers = [
    ("Epsilon is missing.", _batch_norm(lambda v, epsilon: tf.sqrt(v))),
    ("Epsilon is outside the square root.", _batch_norm(lambda v, epsilon: tf.sqrt(v) + epsilon)),
    ("Use the epsilon that is passed in.", _batch_norm(lambda v, epsilon: tf.sqrt(v + 1e-3))),
    ("The square root is missing.", _batch_norm(lambda v, epsilon: v + epsilon)),
    (
        "This is the unbiased variance. Divide by n, not by n - 1.",
        _batch_norm(lambda v, epsilon: tf.sqrt(v + epsilon), unbiased=True),
    ),
]


def _adam(direction: Function) -> Function:
    return partial(answers.paper_adam, direction=direction)


_INSIDE = "Epsilon is inside the square root. Add it to the root."
_POWER = "In the bias correction, raise each decay to the power of t."
# m and v are the running means, and c1 and c2 their bias corrections.
ADAM: WrongAnswers = [
    ("Epsilon is missing.", _adam(lambda m, v, c1, c2: m / c1 / tf.sqrt(v / c2))),
    (_INSIDE, _adam(lambda m, v, c1, c2: m / c1 / tf.sqrt(v / c2 + 1e-8))),
    (_INSIDE, _adam(lambda m, v, c1, c2: m / c1 / tf.sqrt((v + 1e-8) / c2))),
    ("The bias correction is missing.", _adam(lambda m, v, c1, c2: m / (tf.sqrt(v) + 1e-8))),
    (_POWER, lambda w, g, m, v, t, rate: answers.adam(w, g, m, v, 1, rate)),
    (_POWER, lambda w, g, m, v, t, rate: answers.paper_adam(w, g, m, v, 1, rate)),
]


def _lstm_cell(
    gates: tf.Tensor,
    cell: tf.Tensor,
    order: str = "ifco",
    forget_bias: float = 0.0,
    squash: Function = tf.tanh,
    show: Function = lambda old, new: tf.tanh(new),
) -> tuple[tf.Tensor, tf.Tensor]:
    i, f, c, o = (tf.split(gates, 4, axis=1)[order.index(gate)] for gate in "ifco")
    new = tf.sigmoid(f + forget_bias) * cell + tf.sigmoid(i) * squash(c)
    return tf.sigmoid(o) * show(cell, new), new


LSTM_CELL: WrongAnswers = [
    *[
        (
            "The gates are in the wrong order. It is input, forget, candidate, output.",
            partial(_lstm_cell, order=order),
        )
        for order in ("fico", "icfo", "ifoc", "fioc")
    ],
    ("The candidate takes a tanh, not a sigmoid.", partial(_lstm_cell, squash=tf.sigmoid)),
    ("`gates` already holds the bias. Add none to it.", partial(_lstm_cell, forget_bias=1.0)),
    (
        "The output gate multiplies the tanh of the new cell state.",
        partial(_lstm_cell, show=lambda old, new: new),
    ),
    (
        "This uses the old cell state where the new one belongs.",
        lambda gates, cell: (_lstm_cell(gates, cell, show=lambda old, new: tf.tanh(old))[0], cell),
    ),
    ("Return the hidden state first.", lambda gates, cell: ops.lstm_cell(gates, cell)[::-1]),
]

TAPE: WrongAnswers = [
    (
        "A value is used twice, and its second share overwrites its first.",
        partial(answers.tape, add=lambda total, share: share),
    ),
]


def _attention(weigh: Function) -> Function:
    def attention(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        scores = tf.matmul(queries, keys, transpose_b=True) / queries.shape[-1] ** 0.5
        return weigh(scores, np.tri(queries.shape[1])) @ values  # the mask is 1 where t may see s

    return attention


ATTENTION: WrongAnswers = [
    (
        "A position can see later positions. The mask is missing, or too small to outweigh "
        "a large score.",
        ops.attention,
    ),
    (
        "A score of 0 still gets a weight. A masked score must be far below all others.",
        _attention(lambda scores, mask: tf.nn.softmax(scores * mask)),
    ),
    (
        "The mask comes after the softmax, so the weights do not add up to 1.",
        _attention(lambda scores, mask: tf.nn.softmax(scores) * mask),
    ),
    (
        "The mask is the wrong way round: it hides the earlier positions.",
        _attention(lambda scores, mask: tf.nn.softmax(scores - 1e30 * (1 - mask.T))),
    ),
    (
        "The softmax goes over the wrong axis. Each query's weights must add up to 1.",
        _attention(lambda scores, mask: tf.nn.softmax(scores - 1e30 * (1 - mask), axis=1)),
    ),
    (
        "The scores are not divided by sqrt(features).",
        _edited(answers.attention, queries=lambda queries: queries * queries.shape[-1] ** 0.5),
    ),
    (
        "The queries and the keys are swapped.",
        lambda queries, keys, values: answers.attention(keys, queries, values),
    ),
]
