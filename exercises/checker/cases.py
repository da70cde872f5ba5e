"""What each exercise is tried on. Its first case is small enough to work out on paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exercises.checker import answers, runners, wrong_answers
from exercises.checker.runners import Case
from tfraw import ops


@dataclass(frozen=True)
class Exercise:
    right: list[runners.Function]  # a solution must agree with one of them on every case
    wrong: wrong_answers.WrongAnswers
    run: runners.Runner
    cases: list[Case]
    hint: str
    forbidden: tuple[str, ...] = ()  # from `rules.LIBRARIES`


def arrays(**values: Any) -> Case:
    return {name: np.array(value, float) for name, value in values.items()}


def random(**shapes: list[int]) -> Case:
    generator = np.random.default_rng(0)
    return {name: generator.normal(size=shape) for name, shape in shapes.items()}


def image(*rows: Any) -> np.ndarray:
    return np.array(rows, float)[None, :, :, None]  # [1, height, width, 1]


EXERCISES = {
    "mlp": Exercise(
        [answers.network],
        wrong_answers.MLP,
        runners.in_tensorflow("logits"),
        [
            arrays(x=image([1, 2]), w1=[[1, -2], [1, 0]], b1=[1, -1])
            | arrays(w2=[[1, -1, 2], [3, 1, 1]], b2=[1, 2, -1]),
            random(x=[3, 4, 5, 1], w1=[20, 6], b1=[6], w2=[6, 2], b2=[2]),
        ],
        "The hidden layer is a product, a bias and a ReLU. The logits get no ReLU and no softmax.",
    ),
    "cross_entropy": Exercise(
        [ops.categorical_cross_entropy],
        wrong_answers.CROSS_ENTROPY,
        runners.in_tensorflow("losses"),
        [
            arrays(logits=[[0, 0, 0], [1, 2, 4]], targets=[[1, 0, 0], [0, 1, 0]]),
            arrays(logits=[[1000, 0, 0], [0, 1, -1000]], targets=[[0, 1, 0], [1, 0, 0]]),
            random(logits=[5, 3]) | arrays(targets=np.eye(3)[[0, 2, 1, 1, 0]]),
            arrays(logits=1000 * random(z=[5, 3])["z"], targets=np.eye(3)[[0, 2, 1, 1, 0]]),
        ],
        "Subtract each row's largest logit first. Then log(softmax(z)) = z - log(sum(exp(z))).",
        forbidden=("tf.nn",),
    ),
    "cnn": Exercise(
        [answers.network],
        wrong_answers.CNN,
        runners.in_tensorflow("logits"),
        [
            arrays(x=image(*np.arange(16).reshape(4, 4)), w1=[[[[2]]]], b1=[-20])
            | arrays(w2=[[[[1]]]], b2=[-7], w3=[[1, -1]], b3=[1, 1])
            | arrays(w4=[[1, -1, 2], [3, 1, 1]], b4=[1, 2, -1]),
            # The sides are odd at one pooling each, where SAME and VALID differ.
            random(x=[2, 7, 10, 1], w1=[5, 5, 1, 2], b1=[2], w2=[5, 5, 2, 3], b2=[3])
            | random(w3=[18, 7], b3=[7], w4=[7, 4], b4=[4]),
        ],
        "Use tf.nn.conv2d and tf.nn.max_pool, add each bias before its ReLU, and flatten for w3.",
    ),
    "conv_backward": Exercise(
        [answers.conv_backward],
        wrong_answers.CONV_BACKWARD,
        runners.in_numpy("dx", "dkernel"),
        [
            arrays(x=image([1, 2, 4]), kernel=[[[[3]], [[5]]]], dy=image([1, 10])),
            random(x=[2, 5, 7, 3], kernel=[2, 3, 3, 4], dy=[2, 4, 5, 4]),
        ],
        "Each output is a dense layer on its window. Windows overlap, so add to dx; do not assign.",
        forbidden=("TensorFlow",),
    ),
    "pool_backward": Exercise(
        [answers.pool_backward],
        wrong_answers.POOL_BACKWARD,
        runners.in_numpy("dx"),
        [
            arrays(x=image([1, 4, 5, 6], [3, 2, 8, 7]), dy=image([10, 20])),
            random(x=[2, 4, 6, 3], dy=[2, 2, 3, 3]),
            arrays(x=image([-4, -1], [-2, -3]), dy=image([10])),
        ],
        "Only a window's largest value reached the output, in each example and channel separately.",
        forbidden=("TensorFlow",),
    ),
    "batch_norm": Exercise(
        [ops.batch_norm],
        wrong_answers.BATCH_NORM,
        runners.in_tensorflow("y", statistics=("mean", "variance")),
        [
            arrays(x=[[[[1, 0], [2, 4], [6, 2]]]], gamma=[1, 2], beta=[0, 1]),
            # Epsilon shows only where the variance is about as small.
            arrays(x=image([-0.01, 0, 0.04]), gamma=[1], beta=[0]),
            arrays(x=image([1, 2, 6]), gamma=[1], beta=[0]) | {"epsilon": 0.5},
            random(x=[3, 2, 4, 5], gamma=[5], beta=[5]),
        ],
        "Average over every axis but the channels, divide by n, and put epsilon under the root.",
        forbidden=("tf.nn",),
    ),
    "adam": Exercise(
        [answers.adam, answers.paper_adam],
        wrong_answers.ADAM,
        runners.adam,
        [
            arrays(weights=[1, 2]) | {"gradient at each step": np.array([[10, -20]]), "rate": 0.1},
            # Epsilon shows only where the gradient is about as small.
            arrays(weights=[1, 2, 3, 4])
            | {"gradient at each step": np.array([[0, 1e-8, 1e-6, 1e-4]]), "rate": 0.1},
            random(weights=[4, 3], **{"gradient at each step": [12, 4, 3]}) | {"rate": 0.05},
        ],
        "Both means start at zero, so divide them by 1 - 0.9^t and 1 - 0.999^t for the step.",
        forbidden=("a ready-made optimizer",),
    ),
    "lstm_cell": Exercise(
        [ops.lstm_cell],
        wrong_answers.LSTM_CELL,
        runners.in_tensorflow("hidden", "cell"),
        [
            arrays(gates=[[0, 0, 1, 0], [1, -1, 2, 3]], cell=[[2], [-1]]),
            random(gates=[3, 8], cell=[3, 2]),
        ],
        "The gates take a sigmoid. The candidate takes a tanh, and so does the new cell on output.",
    ),
    "tape": Exercise(
        [answers.tape],
        wrong_answers.TAPE,
        runners.tape,
        [
            {"program": ["a = x * w", "loss = a @ x"]} | arrays(x=[1, 2], w=[3, 5]),
            {"program": ["a = x * x", "b = x + w", "unused = b * w", "loss = a @ b"]}
            | random(x=[3], w=[3]),
            # The gradient by a is complete only after b's, and the loss is not the last record.
            {"program": ["a = x * w", "b = a * x", "loss = a @ b", "unused = a + b"]}
            | random(x=[3], w=[3]),
        ],
        "Go from last to first, and skip what the loss does not use. Add up the shares of a value "
        "that is used twice, but not with +=, because two names may hold the same array.",
        forbidden=("TensorFlow",),
    ),
    "attention": Exercise(
        [answers.attention],
        wrong_answers.ATTENTION,
        runners.in_tensorflow("y"),
        [
            arrays(queries=[[[1, 0], [0, 2]]], keys=[[[1, 1], [2, 0]]], values=[[[1, 2], [5, 3]]]),
            random(queries=[2, 5, 3], keys=[2, 5, 3], values=[2, 5, 3]),
            # The first position scores itself -1,000, and the later one 1,000.
            arrays(queries=[[[100], [100]]], keys=[[[-10], [10]]], values=[[[1], [5]]]),
        ],
        "Give later positions a score of -1e30 before the softmax, which goes over the last axis.",
    ),
}
