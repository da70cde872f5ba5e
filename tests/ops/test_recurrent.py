import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.ops.checking import SLOW, assert_close, random, randoms, sizes, twin
from tfraw import TfrawError, check_op, ops, reference, tuned
from tfraw.study.checks.call import Call

each_op = pytest.mark.parametrize("op", [ops.lstm, ops.gru, ops.rnn])
OPEN, SHUT = 100.0, -100.0  # as a gate's input


def arguments(op, random, batch=3, time=5, features=2, units=4):
    width = {ops.lstm: 4, ops.gru: 3, ops.rnn: 1}[op] * units
    shapes = {
        "x": [batch, time, features],
        "kernel": [features, width],
        "recurrent_kernel": [units, width],
        "bias": [units if op is ops.rnn else 4 * units],
        "hidden": [batch, units],
    }
    if op is ops.lstm:
        shapes["cell"] = [batch, units]
    return {name: 0.7 * random.normal(size=shape) for name, shape in shapes.items()}


class TestLSTMCell:
    def test_by_hand(self):
        # Every gate is half open, and the candidate is tanh(log 2) = 0.6.
        hidden, cell = ops.lstm_cell(
            tf.constant([[0, 0, math.log(2), 0]]), cell=tf.constant([[2.0]])
        )
        assert_close(cell, [[0.5 * 2 + 0.5 * 0.6]])
        assert_close(hidden, [[0.5 * math.tanh(1.3)]])

    def test_it_remembers_when_input_is_shut_and_forget_is_open(self):
        _, cell = ops.lstm_cell(tf.constant([[SHUT, OPEN, 5.0, 0.0]]), cell=tf.constant([[0.123]]))
        assert_close(cell, [[0.123]])

    @given(randoms, sizes, sizes)
    def test_values_and_gradients(self, random, batch, units):
        check_op(
            ops.lstm_cell,
            gates=random.normal(size=[batch, 4 * units]),
            cell=random.normal(size=[batch, units]),
            reference=reference.lstm_cell,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.lstm_cell,
            gates=random(0).normal(size=[3, 8]),
            cell=random(1).normal(size=[3, 2]),
            reference=reference.lstm_cell,
        )


def test_lstm_by_hand():
    # With all gates open and no recurrent weights, the cell adds up tanh(x): 0.6, then 1.2.
    x, zero = tf.fill([1, 2, 1], math.log(2)), tf.zeros([1, 1])
    kernel, bias = tf.constant([[0.0, 0.0, 1.0, 0.0]]), tf.constant([OPEN, OPEN, 0.0, OPEN])
    outputs, hidden, cell = ops.lstm(x, kernel, tf.zeros([1, 4]), bias, zero, zero)
    assert_close(cell, [[1.2]])
    assert_close(outputs, [[[math.tanh(0.6)], [math.tanh(1.2)]]])
    assert_close(hidden, outputs[:, -1])


def test_gru_cell_by_hand():
    # Both gates are half open, so the candidate is tanh(0 + log 4 / 2) = 0.6.
    gates, hidden = np.array([[0, 0, 0, math.log(4)]]), np.array([[2.0]])
    assert_close(ops.gru_cell(gates, hidden), [[0.5 * 2 + 0.5 * 0.6]])
    check_op(ops.gru_cell, gates, hidden, reference=reference.gru_cell)


def test_the_gru_is_that_of_keras():
    x, kernel, recurrent_kernel, bias, hidden = arguments(ops.gru, random(0)).values()
    z, r, from_input, from_hidden = np.split(bias, 4)
    theirs = keras.layers.GRU(4, return_sequences=True)
    theirs.build(x.shape)
    biases = np.array([np.r_[z, r, from_input], np.r_[0 * z, 0 * r, from_hidden]])
    theirs.set_weights([kernel, recurrent_kernel, biases])
    outputs, _ = ops.gru(tf.constant(x), kernel, recurrent_kernel, bias, tf.constant(hidden))
    assert_close(outputs, theirs(x, initial_state=[tf.constant(hidden, tf.float32)]))


def test_rnn_by_hand():
    x, one = tf.constant([[[math.log(2)], [0.4]]]), tf.ones([1, 1])
    outputs, _ = ops.rnn(x, one, one, tf.zeros([1]), hidden=0 * one)
    assert_close(outputs, [[[0.6], [math.tanh(0.4 + 0.6)]]])


@each_op
@given(randoms, sizes, sizes, sizes, sizes, st.booleans())
def test_values_and_gradients(op, random, batch, time, features, units, is_padded):
    lengths = random.integers(time + 1, size=batch) if is_padded else None
    check_op(
        op,
        **arguments(op, random, batch, time, features, units),
        lengths=lengths,
        reference=twin(op),
        skip=SLOW,
    )


@each_op
@pytest.mark.parametrize("lengths", [None, np.array([4, 0, 2])], ids=["fixed", "variable"])
def test_every_check(op, lengths):
    check_op(op, **arguments(op, random(0)), lengths=lengths, reference=twin(op))


@each_op
def test_the_tuned_form_when_it_is_large_enough_to_split_between_threads(op):
    large = {name: 0.3 * value for name, value in arguments(op, random(0), 32, 7, 40, 64).items()}
    others = ("gradients", "second_gradients", "graph", "xla", "batch")
    check_op(op, **large, lengths=random(1).integers(7, size=32), reference=twin(op), skip=others)


@each_op
@pytest.mark.parametrize("mode", ["eager", "tuned", "tuned xla"])
def test_padding_changes_no_output_state_or_gradient(op, mode):
    clean = {**arguments(op, random(0)), "lengths": np.array([5, 0, 2])}
    dirty = {
        **clean,
        "x": np.where((np.arange(5) < clean["lengths"][:, None])[..., None], clean["x"], np.nan),
    }
    expected, results = (Call(op, (), each, tf.float64).results for each in (clean, dirty))
    if mode != "eager":
        results = tf.function(results, jit_compile="xla" in mode, autograph=False)
    with tuned.using(tuned.choose()):
        tf.nest.map_structure(assert_close, results(), expected())


@pytest.mark.parametrize("plain", [True, False])
def test_one_trace_serves_any_batch_size_and_any_number_of_steps(plain):
    given = {name: tf.constant(value) for name, value in arguments(ops.lstm, random(0)).items()}
    weights = [given[name] for name in ("kernel", "recurrent_kernel", "bias")]

    def gradient_of_x(x):
        zeros = tf.zeros([tf.shape(x)[0], 4], tf.float64)
        with tf.GradientTape() as tape:
            tape.watch(x)
            outputs, _, _ = ops.lstm(x, *weights, zeros, zeros)
        return tape.gradient(outputs, x)

    with tuned.using(tuned.choose(plain=plain)):
        traced = tf.function(gradient_of_x).get_concrete_function(
            tf.TensorSpec([None, None, 2], tf.float64)
        )
    for x in (given["x"], given["x"][:1, :2]):
        assert_close(traced(x), gradient_of_x(x))


@each_op
def test_the_wrong_rank_is_explained(op):
    with pytest.raises(
        TfrawError, match=r"\[samples, time steps, features\] and got shape \[3, 5\]"
    ):
        op(**{**arguments(op, random(0)), "x": tf.ones([3, 5])})
