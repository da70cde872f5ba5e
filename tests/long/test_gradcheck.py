import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import digits
from tfraw import ops
from tfraw.models import Stack

X = np.random.default_rng(0).normal(size=(4, 3))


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


def verdicts(check):
    return {each.name: each.passed for each in check.variables}


class Scaled(tf.Module):
    """Only the gradient of its kernel is off, by `factor`."""

    def __init__(self, factor, dtype=tf.float32):
        self.activation = with_gradient_scaled_by(factor)
        self.kernel = tf.Variable(tf.eye(3, 2, dtype=dtype))
        self.bias = tf.Variable(tf.zeros(2, dtype))

    def __call__(self, x):
        return tf.nn.relu(x @ self.activation(tf.identity(self.kernel)) + self.bias)


@pytest.mark.parametrize("dtype", [tf.float16, tf.float32, tf.float64])
@pytest.mark.parametrize("factor", [1.0, 1.002])
def test_the_variables_of_a_module(factor, dtype):
    x = X.astype(np.float16) if dtype == tf.float16 else X
    check = tfraw.gradcheck(Scaled(factor, dtype), x)
    assert verdicts(check) == {"x": True, "kernel": factor == 1, "bias": True}
    assert bool(check) is check.passed is (factor == 1)


def test_captured_variables_behind_a_signature_a_loop_and_a_branch():
    layer, weights = Scaled(2.0), {"gain": tf.Variable(0.5)}

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def function(x):
        for _ in tf.range(2):
            x = tf.sin(x * weights["gain"])
        return layer(x) if tf.size(x) > 1 else x[:, :2]

    assert verdicts(tfraw.gradcheck(function, X)) == {
        "x": True,
        "weights['gain']": True,
        "layer/kernel": False,
        "layer/bias": True,
    }


def test_nested_inputs_and_variables_as_inputs():
    wrong, frozen = with_gradient_scaled_by(2.0), tf.Variable([1.0, 2, 3], trainable=False)

    def function(batch, scale):
        first, second = batch["pair"]
        return tf.gather(batch["x"] * scale + first, batch["ids"]) * wrong(second)

    batch = {"x": X, "ids": np.array([0, 2]), "pair": (tf.ones(3), X[:2])}
    assert verdicts(tfraw.gradcheck(function, batch, frozen)) == {
        "batch['pair'][0]": True,
        "batch['pair'][1]": False,
        "batch['x']": True,
        "scale": True,
    }


@pytest.mark.parametrize("layers", ["conv4x3,batch_norm,relu,pool2,dropout0.3", "lstm4"])
def test_a_float32_network_passes_and_is_left_as_it_was(layers):
    model = Stack((6, 6, 1), 3, layers=layers)
    images = np.random.default_rng(0).normal(size=(3, 6, 6, 1)).astype(np.float32)
    before = [variable.numpy() for variable in model.variables]
    check = tfraw.gradcheck(lambda x: model(x, training=True, key=ops.Key(0)), images)
    assert check, check
    assert len(check.variables) == 1 + len(model.trainable_variables)
    np.testing.assert_equal([variable.numpy() for variable in model.variables], before)


def test_a_module_that_makes_its_variable_when_called_and_an_empty_input():
    class Lazy(tf.Module):
        kernel = None

        def __call__(self, x, unused):
            if self.kernel is None:
                self.kernel = tf.Variable(tf.ones([3, 2]))
            return x @ self.kernel

    check = tfraw.gradcheck(Lazy(), X.astype(np.float32), np.zeros(0))
    assert verdicts(check) == {"x": True, "kernel": True}


def test_a_function_that_cannot_be_traced_runs_eagerly():
    @tf.custom_gradient
    def sine(x):
        return np.sin(x.numpy()), lambda dy: dy * np.cos(x.numpy())

    gain, coarse = tf.Variable(np.float64(2)), tf.Variable(2.0)
    assert verdicts(tfraw.gradcheck(lambda x: gain * sine(x), X)) == {"x": True, "gain": True}
    assert gain.numpy() == 2
    with pytest.raises(tfraw.TfrawError, match=r"(?s)tracing.*coarse is float32"):
        tfraw.gradcheck(lambda x: tf.cast(coarse, x.dtype) * sine(x), X)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((lambda x, z: x * tf.abs(z), X, X + 1j), "z is complex128"),
        (
            (lambda x, r: x * tf.reduce_sum(r), X, tf.ragged.constant([[1.0]])),
            "r is a RaggedTensor",
        ),
        ((lambda x: (x, tf.complex(x, x)), X), "output is complex128"),
        ((tf.argmax, X), "no output is floating-point"),
        (
            (lambda n: tf.cast(n, tf.float32), np.arange(3)),
            "no input or trainable variable is floating-point",
        ),
        ((Scaled, X), "model=Scaled"),
    ],
)
def test_what_cannot_be_checked_is_an_error(arguments, cause):
    with pytest.raises(tfraw.TfrawError, match=cause):
        tfraw.gradcheck(*arguments)


def test_it_prints_as_the_table_of_the_command(command, mlp_run):
    check = tfraw.gradcheck(mlp_run)
    assert command("gradcheck", mlp_run).out == f"{check}\n" == f"{check!r}\n"
    header, x, kernel, *_, verdict = str(tfraw.gradcheck(Scaled(2.0), X)).splitlines()
    assert header.split()[:3] == ["variable", "shape", "tape"]
    assert (x.split()[-1], kernel.split()[-1]) == ("ok", "WRONG")
    assert verdict.startswith("some gradients do not agree")
