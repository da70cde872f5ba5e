import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import digits
from tfraw import ops


def with_gradient_scaled_by(factor):
    return tf.custom_gradient(
        lambda x: (tf.tanh(x), lambda dy: factor * dy * (1 - tf.tanh(x) ** 2))
    )


@pytest.mark.parametrize(
    ("factor", "passed"), [(1.0, True), (1.001, False), (0.0, False), (np.nan, False)]
)
def test_a_wrong_custom_gradient_is_caught(factor, passed):
    assert tfraw.gradcheck(with_gradient_scaled_by(factor), np.linspace(-1, 1, 50)).passed == passed


def test_inputs_exactly_on_kinks_raise_no_alarm():
    assert tfraw.gradcheck(lambda x: ops.max_pool(ops.relu(x)), np.zeros([1, 4, 4, 2])).passed
    assert tfraw.gradcheck(ops.max_pool, np.ones([1, 4, 4, 2])).passed


def test_integer_inputs_pass_through_and_a_cut_gradient_is_caught():
    assert tfraw.gradcheck(ops.sparse_cross_entropy, np.ones([2, 3]), [0, 2]).passed
    a, b = tfraw.gradcheck(lambda a, b: a * tf.stop_gradient(b), 2.0, 3.0).variables
    assert (a.passed, b.passed, b.name, b.tape) == (True, False, "b", None)


@pytest.mark.parametrize(
    "layers", ["conv4x3,relu,pool2,conv4x3,batch_norm,relu,dropout0.3", "rnn4,lstm4"]
)
def test_a_stack_with_zero_biases_on_a_black_background(layers):
    check = tfraw.gradcheck(layers=layers, dataset=digits())
    assert check.passed
    assert len(check.variables) == 8


def test_a_random_function_is_refused_rather_than_called_wrong():
    with pytest.raises(tfraw.TfrawError, match="two different values"):
        tfraw.gradcheck(lambda x: tf.nn.dropout(x, 0.5), np.ones(100))


def test_a_run(command, mlp_run):
    ran = command("gradcheck", mlp_run)
    assert (ran.status, ran.out.count(" ok")) == (0, 4)


def test_only_the_variables_behind_a_wrong_gradient_fail():
    class Net(tf.Module):  # it knows nothing of float64
        def __init__(self):
            self.early, self.late = tf.Variable(tf.fill([784, 4], 0.01)), tf.Variable(tf.eye(4, 10))

        def __call__(self, x):
            return with_gradient_scaled_by(2.0)(ops.flatten(x) @ self.early) @ self.late

    assert [each.passed for each in tfraw.gradcheck(model=Net, dataset=digits()).variables] == [
        False,
        True,
    ]
