"""Each check can fail: a planted fault of its kind is caught, named and explained."""

import numpy as np
import pytest
import tensorflow as tf

from tests.ops.checking import random
from tfraw import TfrawError, check_op, layers, ops, reference
from tfraw.study.check_op import CHECKS

X = random(0).normal(size=[3, 4])


def only(check):
    return set(CHECKS) - {check}


def with_gradient(forward, backward):
    return tf.custom_gradient(lambda x: (forward(x), lambda dy: backward(x, dy)))


def flipped_kernel(x, kernel):
    return ops.conv2d(x, kernel[::-1, ::-1])


@tf.custom_gradient
def unsummed(x, b):
    return x + b, lambda dy: (dy, dy)


def one_pass_variance(x):
    return tf.reduce_mean(x * x, -1) - tf.reduce_mean(x, -1) ** 2


def nan_in_the_other_branch(x):
    return tf.where(x > 0, tf.exp(tf.math.log(x) / 2), 0 * x)


def doubles_in_a_graph(x):
    return x if tf.executing_eagerly() else 2 * x


def has_no_xla_kernel(x):
    return x * tf.linalg.sqrtm(tf.reduce_sum(x * x) * tf.eye(2, dtype=x.dtype))[0, 0]


def needs_its_batch_size(x):
    return tf.reshape(x, [x.shape[0], 2, 2])


IMAGES, KERNEL = random(1).normal(size=[1, 4, 5, 2]), random(2).normal(size=[2, 3, 2, 1])
FAULTS = {
    "flipped": (
        "values",
        flipped_kernel,
        [IMAGES, KERNEL],
        reference.conv2d,
        "the output, at entry",
    ),
    "mean": (
        "values",
        lambda x: tf.reduce_mean(x, 1),
        [X],
        lambda x: x.sum(1),
        "4 times too small",
    ),
    "transposed": ("values", tf.transpose, [X], lambda x: x, "it is transposed"),
    "tiny": ("values", lambda x: -1e-6 * x, [X], lambda x: 1e-6 * x, "sign is wrong"),
    "half": (
        "gradients",
        with_gradient(tf.square, lambda x, dy: dy * x),
        [X],
        None,
        "2 times too small",
    ),
    "stopped": (
        "gradients",
        lambda x, b: x + tf.stop_gradient(b),
        [X, X[0]],
        None,
        "by b, .* No gradient",
    ),
    "where": ("gradients", nan_in_the_other_branch, [X], None, "is nan .* tf.where"),
    "random": ("gradients", lambda x: tf.nn.dropout(x, 0.5), [X], None, "two different values"),
    "numpy": ("backward", tf.square, [X], lambda a: (a * a, lambda dy: {"a": -2 * a * dy}), "sign"),
    "bare": ("backward", tf.square, [X], lambda a: (a * a, lambda dy: a * dy), "2 times too large"),
    "too few": (
        "backward",
        tf.multiply,
        [X, -X],
        lambda x, y: (x * y, lambda d: d * y),
        "gives 1 gr",
    ),
    "missing": (
        "backward",
        tf.add,
        [X, X],
        lambda x, y: (x + y, lambda d: {"x": d}),
        "no gradient by y",
    ),
    "domain": ("gradients", tf.math.log, [X], None, r"not finite at entry \[0, 1\]"),
    "broadcast": ("gradients", unsummed, [X, X[0]], None, "sum it over the axes"),
    "simplex": (
        "gradients",
        tf.nn.softmax_cross_entropy_with_logits,
        [np.eye(4)[:3], X],
        None,
        "nudged",
    ),
    "frozen": (
        "second_gradients",
        with_gradient(tf.square, lambda x, dy: 2 * dy * tf.stop_gradient(x)),
        [X],
        None,
        "the second gradient by .* No gradient",
    ),
    "cancels": ("float32", one_pass_variance, [1000 + X], None, "in float64"),
    "overflows": ("float32", lambda x: tf.math.log(1 + tf.exp(x)), [100 + X], None, "overflow"),
    "python": ("graph", doubles_in_a_graph, [X], None, "2 times too large"),
    "eager": ("graph", lambda x: x * (x.numpy() > 0), [X], None, "numpy"),
    "kernel": ("xla", has_no_xla_kernel, [X], None, "MatrixSquareRoot"),
    "reshape": ("batch", needs_its_batch_size, [X], None, r"use tf.shape\(x\)\[0\]"),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_fails_its_check(fault):
    check, function, inputs, numpy, message = fault
    with pytest.raises(AssertionError, match=f"(?s)fails the check '{check}'.*{message}"):
        check_op(function, *inputs, reference=numpy, skip=only(check))


def test_a_wrong_trick_fails(monkeypatch):
    from tfraw.tuned.registry import TRICKS, Trick

    monkeypatch.setitem(TRICKS, "careless", Trick("", ("relu",), lambda _, x: tf.abs(x)))
    with pytest.raises(AssertionError, match="fails the check 'tuned'"):
        check_op(ops.relu, X)


@pytest.mark.parametrize("shape", [(3, 4), (60, 70)])
def test_the_one_wrong_entry_is_named(shape):
    factors = np.ones(shape)
    factors[2, 3] = 3
    function = with_gradient(tf.identity, lambda x, dy: dy * tf.cast(factors, dy.dtype))
    with pytest.raises(AssertionError, match=r"at entry \[2, 3\]"):
        check_op(function, np.ones(shape), skip=only("gradients"))


def test_a_module_is_checked_by_its_weights_and_left_as_it_was():
    network = layers.Sequential(layers.Dense(4, 3, ops.Key(0)), layers.BatchNorm(3), ops.tanh)
    before = [variable.numpy() for variable in network.variables]
    report = check_op(network, X, training=True)
    assert [name for name, error in report.errors.items() if error is None] == [
        "values",
        "backward",
    ]
    np.testing.assert_equal([variable.numpy() for variable in network.variables], before)

    scale = tf.Variable(2.0)
    with pytest.raises(AssertionError, match="the gradient by scale"):
        check_op(lambda x: x * scale * tf.stop_gradient(scale), X)


def test_an_op_that_computes_in_float32_inside_is_still_checked_sharply():
    def inside(x):
        return tf.cast(tf.tanh(tf.cast(x, tf.float32)), x.dtype)

    report = check_op(inside, X, reference=np.tanh, skip=["xla", "tuned"])
    assert report.errors["values"] < 1e-12


def test_the_report_is_a_table_and_says_what_was_left_out():
    lines = str(check_op(tf.tanh, X, skip="xla")).splitlines()
    assert [line.split()[0] for line in lines[1:-2]] == list(CHECKS)
    assert lines[1].endswith("does not apply")
    assert lines[8].endswith("skipped")
    assert lines[-1] == "tanh passes 6 of 9 checks"


def test_a_misspelt_check_is_refused():
    with pytest.raises(TfrawError, match="second_gradients"):
        check_op(tf.tanh, X, skip="second_gradient")


@pytest.mark.parametrize("form", [lambda d: d, lambda d: (None, d), lambda d: {"i": None, "t": d}])
def test_a_backward_pass_may_pass_over_an_integer_input_or_give_it_none(form):
    def numpy(i, t):
        return t[i], lambda dy: form(reference.embedding(i, t)[1](dy)["table"])

    report = check_op(ops.embedding, np.array([2, 2]), X, reference=numpy, skip=only("backward"))
    assert report.errors["backward"] < 1e-12


def test_a_report_says_when_nothing_was_differentiated():
    assert "no gradient was checked" in str(check_op(tf.square, 1.5, skip="xla"))
