import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.ops.checking import SLOW, assert_close, random, randoms
from tfraw import check_op, ops, reference

shapes = st.lists(st.integers(2, 5), min_size=2, max_size=4)
axes = st.sampled_from([-1, 1])


def arguments(random, shape, axis):
    gamma, beta = random.normal(size=[2, shape[axis]])
    return {"x": 2 + 3 * random.normal(size=shape), "gamma": gamma, "beta": beta, "axis": axis}


def normalized(x, gamma, beta, axis):
    """The statistics carry no gradient, which finite differences would find wrong."""
    return ops.batch_norm(x, gamma, beta, axis=axis)[0]


SLOPES = ("gradients", "second_gradients")


class TestBatchNorm:
    def test_by_hand(self):
        x = tf.constant([[1.0, 10.0], [3.0, 30.0]])
        y, mean, variance = ops.batch_norm(
            x, tf.constant([1.0, 2.0]), tf.constant([0.0, 5.0]), epsilon=0
        )
        assert_close(mean, [2, 20])
        assert_close(variance, [1, 100])  # divided by n, not n - 1
        assert_close(y, [[-1, 5 - 2], [1, 5 + 2]])

    @given(randoms, shapes, axes)
    def test_values_and_gradients(self, random, shape, axis):
        given = arguments(random, shape, axis)
        check_op(ops.batch_norm, **given, reference=reference.batch_norm, skip=SLOW + SLOPES)
        check_op(normalized, **given, skip=SLOW)

    @pytest.mark.parametrize(
        ("shape", "axis"), [([6, 3], -1), ([2, 3, 5, 4], -1), ([2, 3, 5, 4], 1), ([1, 1, 1, 4], -1)]
    )
    def test_every_check(self, shape, axis):
        check_op(
            ops.batch_norm,
            **arguments(random(0), shape, axis),
            reference=reference.batch_norm,
            skip=SLOPES,
        )


class TestNormalize:
    def test_by_hand(self):
        mean, variance, gamma, beta = tf.constant([[4.0], [9.0], [2.0], [1.0]])
        # (10 - 4) / 3 * 2 + 1
        assert_close(
            ops.normalize(tf.constant([[10.0]]), mean, variance, gamma, beta, epsilon=0), [[5]]
        )

    @given(randoms, shapes, axes)
    def test_values_and_gradients(self, random, shape, axis):
        mean, variance = random.uniform(0.5, 2, size=[2, shape[axis]])
        check_op(
            ops.normalize,
            **arguments(random, shape, axis),
            mean=mean,
            variance=variance,
            reference=reference.normalize,
            skip=SLOW,
        )

    def test_every_check(self):
        mean, variance = random(1).uniform(0.5, 2, size=[2, 4])
        check_op(
            ops.normalize,
            **arguments(random(0), [2, 3, 5, 4], -1),
            mean=mean,
            variance=variance,
            reference=reference.normalize,
        )


class TestLayerNorm:
    def test_by_hand(self):
        x, gamma, beta = tf.constant([[1.0, 3.0], [50.0, 10.0]]), [1.0, 2.0], [0.0, 5.0]
        y = ops.layer_norm(x, tf.constant(gamma), tf.constant(beta), epsilon=0)
        assert_close(y, [[-1, 5 + 2], [1, 5 - 2]])

    @given(randoms, shapes)
    def test_values_and_gradients(self, random, shape):
        x, (gamma, beta) = random.normal(size=shape), random.normal(size=[2, shape[-1]])
        check_op(
            ops.layer_norm,
            x=x + np.arange(shape[-1]),
            gamma=gamma,
            beta=beta,
            reference=reference.layer_norm,
            skip=SLOW,
        )

    def test_every_check(self):
        x, gamma, beta = random(0).normal(size=[3, 2, 3, 4])
        check_op(
            ops.layer_norm, x=x, gamma=gamma[0, 0], beta=beta[0, 0], reference=reference.layer_norm
        )


class TestRMSNorm:
    def test_by_hand(self):
        # The root mean square of 1 and -7 is 5.
        y = ops.rms_norm(tf.constant([[1.0, -7.0]]), tf.constant([1.0, 2.0]), epsilon=0)
        assert_close(y, [[0.2, -2.8]])

    @given(random=randoms, shape=shapes)
    def test_values_and_gradients(self, random, shape):
        x, gamma = random.normal(size=shape), random.normal(size=shape[-1])
        check_op(ops.rms_norm, x, gamma, reference=reference.rms_norm, skip=SLOW)

    def test_every_check(self):
        x, gamma = random(0).normal(size=[2, 3, 4]), random(1).normal(size=4)
        check_op(ops.rms_norm, x, gamma, epsilon=0.1, reference=reference.rms_norm)


class TestGroupNorm:
    def test_by_hand(self):
        x = tf.constant([[1.0, 3.0, 50.0, 10.0]])  # two groups, of means 2 and 30
        y = ops.group_norm(x, tf.ones([4]), tf.constant([0.0, 0, 0, 5]), groups=2, epsilon=0)
        assert_close(y, [[-1, 1, 1, 5 - 1]])

    @given(random=randoms, shape=shapes, groups=st.integers(1, 3))
    def test_values_and_gradients(self, random, shape, groups):
        x = random.normal(size=[*shape[:-1], groups * shape[-1]])
        gamma, beta = random.normal(size=[2, x.shape[-1]])
        check_op(ops.group_norm, x, gamma, beta, groups, reference=reference.group_norm, skip=SLOW)

    def test_every_check(self):
        x, (gamma, beta) = random(0).normal(size=[2, 3, 4, 6]), random(1).normal(size=[2, 6])
        check_op(ops.group_norm, x, gamma, beta, groups=3, reference=reference.group_norm)
