import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

from tests.ops.checking import SLOW, assert_close, random, randoms, shapes, sizes, twin
from tfraw import check_op, ops, reference

elementwise = pytest.mark.parametrize(
    "op", [ops.relu, ops.leaky_relu, ops.gelu, ops.silu, ops.sigmoid, ops.tanh]
)


def test_relu_by_hand():
    assert_close(ops.relu(tf.constant([-2.0, 0.0, 3.0])), [0, 0, 3])


def test_leaky_relu_by_hand():
    assert_close(ops.leaky_relu(tf.constant([-2.0, 3.0]), slope=0.1), [-0.2, 3])


def test_gelu_by_hand():
    # 84.134% of a normal distribution lies below 1, and the rest below -1.
    assert_close(ops.gelu(tf.constant([-1.0, 0.0, 1.0])), [-0.15866, 0, 0.84134])


def test_the_approximate_gelu():
    x = np.linspace(-5, 5, 21)
    assert_close(ops.gelu(x, approximate=True), tf.nn.gelu(x, approximate=True))
    assert 1e-4 < np.abs(ops.gelu(x, approximate=True) - ops.gelu(x)).max() < 1e-3
    check_op(ops.gelu, x, approximate=True, reference=reference.gelu)


def test_silu_by_hand():
    assert_close(ops.silu(tf.constant([0.0, math.log(3), -1000.0])), [0, 3 / 4 * math.log(3), 0])


def test_sigmoid_by_hand():
    assert_close(ops.sigmoid(tf.constant([0.0, math.log(3), -1000.0])), [1 / 2, 3 / 4, 0])


def test_tanh_by_hand():
    # At log 2: (2 - 1/2) / (2 + 1/2).
    assert_close(ops.tanh(tf.constant([0.0, math.log(2), 1000.0])), [0, 0.6, 1])


@elementwise
@given(randoms, shapes)
def test_values_and_gradients(op, random, shape):
    check_op(op, x=3 * random.normal(size=shape), reference=twin(op), skip=SLOW)


@elementwise
def test_every_check(op):
    check_op(op, x=3 * random(0).normal(size=[3, 7]), reference=twin(op))


class TestSoftmax:
    def test_by_hand(self):
        assert_close(ops.softmax(tf.math.log([[1.0, 2.0, 5.0]])), [[1 / 8, 2 / 8, 5 / 8]])

    def test_huge_logits_do_not_overflow(self):
        assert_close(ops.softmax(tf.constant([[1000.0, 1000.0, -1000.0]])), [[0.5, 0.5, 0]])

    @given(randoms, shapes)
    def test_values_and_gradients(self, random, shape):
        check_op(
            ops.softmax,
            logits=3 * random.normal(size=shape),
            reference=reference.softmax,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(ops.softmax, logits=random(0).normal(size=[3, 7]), reference=reference.softmax)


class TestAntirectifier:
    def test_by_hand(self):
        # Less its mean of 10 the row is [1, 1, 1, -3], whose norm is sqrt(12).
        y = ops.antirectifier(tf.constant([[11.0, 11.0, 11.0, 7.0]]))
        assert_close(y, np.array([[1, 1, 1, 0, 0, 0, 0, 3]]) / math.sqrt(12))

    @pytest.mark.parametrize("value", [0.0, 0.1, 1234.567])
    def test_a_constant_row_gives_zeros_and_finite_gradients(self, value):
        x = tf.Variable(tf.fill([2, 7], value))
        with tf.GradientTape() as tape:
            y = ops.antirectifier(x)
        assert not y.numpy().any()
        assert np.isfinite(tape.gradient(y, x)).all()

    @given(randoms, sizes, sizes)
    def test_values_and_gradients(self, random, batch, features):
        check_op(
            ops.antirectifier,
            x=random.normal(size=[batch, features + 1]),
            reference=reference.antirectifier,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.antirectifier, x=random(0).normal(size=[3, 7]), reference=reference.antirectifier
        )
