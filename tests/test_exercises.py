"""Each exercise's check fails on its skeleton, and passes on tfraw's own implementation."""

import pytest
import tensorflow as tf

from exercises import check
from tfraw import ops, reference
from tfraw.layers import named_variables
from tfraw.models import CNN, MLP
from tfraw.optimizers import Adam


def with_weights(model):
    def forward(x, **weights):
        network = model(x.shape[1:], 2, hidden=1)
        vars(network).update(zip(named_variables(network), weights.values(), strict=True))
        return network(x)

    return forward


def adam(weights, gradient, mean, square, t, rate):
    optimizer = Adam([])
    optimizer.step.assign(t - 1)
    optimizer.update(weights, gradient, tf.constant(rate, tf.float64), mean, square)


OWN = {
    "mlp": with_weights(MLP),
    "cross_entropy": ops.categorical_cross_entropy,
    "cnn": with_weights(CNN),
    "conv_backward": lambda x, kernel, dy: list(
        reference.conv2d(x, kernel, padding="VALID")[1](dy).values()
    ),
    "pool_backward": lambda x, dy: reference.max_pool(x)[1](dy)["x"],
    "batch_norm": ops.batch_norm,
    "adam": adam,
    "lstm_cell": ops.lstm_cell,
}


@pytest.mark.parametrize("name", check.CHECKS)
def test_it_fails_on_the_skeleton_with_a_hint_and_passes_on_ours(name, capsys, monkeypatch):
    assert check.main([name]) == 1
    assert "Hint: " in capsys.readouterr().out
    monkeypatch.setattr(f"exercises.{name}.{name}", OWN[name])
    assert check.main([name]) == 0, capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_naive_softmax_does_not_pass():
    def naive(logits, targets):
        probabilities = tf.exp(logits) / tf.reduce_sum(tf.exp(logits), 1, keepdims=True)
        return -tf.reduce_sum(targets * tf.math.log(probabilities), 1)

    with pytest.raises(AssertionError):
        check.cross_entropy(naive)


def test_answers_that_are_written_for_float32_pass():
    def as_in_the_assignment(w, gradient, mean, square, t, learning_rate):
        rate = learning_rate * tf.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        mean.assign(0.9 * mean + 0.1 * gradient)
        square.assign(0.999 * square + 0.001 * gradient**2)
        w.assign_sub(rate * mean / (tf.sqrt(square) + 1e-8))

    check.adam(as_in_the_assignment)
    check.lstm_cell(lambda gates, cell: ops.lstm_cell(gates * tf.ones([]), cell))
    with pytest.raises(AssertionError):
        check.lstm_cell(lambda gates, cell: ops.lstm_cell(gates * -tf.ones([]), cell))
