"""The core trains by itself, and the command line runs the same step."""

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import digits, weights_of
from tests.ops.checking import assert_close
from tfraw import layers, ops, reference
from tfraw.models import MLP
from tfraw.optimizers import SGD, Adam


def scaled(split):
    return split.inputs * np.float32(1 / 255), split.targets  # as Grappler rewrites x / 255


def test_fit_gives_the_weights_and_the_curve_of_a_plain_run(tmp_path):
    data, model, logged = digits(), MLP((28, 28, 1), 10, hidden=8), []
    optimizer = Adam(model.trainable_variables, 0.01)
    splits = scaled(data.train), scaled(data.validation)
    arguments = model, ops.sparse_cross_entropy, optimizer, *splits
    history = tfraw.fit(*arguments, steps=7, validate_every=10)
    history += tfraw.fit(*arguments, steps=30, validate_every=10, log=logged.append)
    assert [row.step for row in history] == [0, 7, 10, 20, 30]
    assert logged == history[2:]

    settings = {"optimizer": "adam", "learning_rate": 0.01, "steps": 30, "plain": True}
    result = tfraw.train(tmp_path, model="mlp", hidden=8, dataset=data, **settings)
    np.testing.assert_equal(
        weights_of(result), {k: v.numpy() for k, v in layers.named_variables(model).items()}
    )
    assert history[-1].metric == pytest.approx(result.validation_accuracy)
    assert history[-1].loss == pytest.approx(result.validation_loss)


def test_the_step_takes_any_model_and_adds_its_penalty():
    class Line(tf.Module):
        def __init__(self):
            self.kernel = tf.Variable([[1.0], [-2.0]])

        def __call__(self, x, training, key):
            return x @ self.kernel

        def penalty(self):
            return ops.l2_penalty(self.kernel, 0.25)

    x, y = np.float32([[1, 2], [3, 0], [0, 1]]), np.float32([[1], [0], [2]])
    start = (model := Line()).kernel.numpy()
    optimizer = SGD([model.kernel], 0.1)
    result = tfraw.train_step(model, ops.mean_squared_error, optimizer, (x, y), ops.Key(0))
    losses, backward = reference.mean_squared_error(x @ start, y)
    gradient = x.T @ backward(np.full(3, 1 / 3))["predictions"] + 0.5 * start
    assert_close(result.loss, losses.mean() + 0.25 * 5)
    assert_close(model.kernel, start - 0.1 * gradient)
