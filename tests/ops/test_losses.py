import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.ops.checking import SLOW, assert_close, random, randoms, shapes, sizes, twin
from tfraw import TfrawError, check_op, ops, reference

LOGITS = tf.math.log([[1.0, 2.0, 5.0]])  # probabilities 1/8, 2/8 and 5/8
smoothings = st.sampled_from([0.0, 0.1, 0.5])


def labelled(random, shape, classes):
    return {
        "logits": 3 * random.normal(size=[*shape, classes]),
        "labels": random.integers(classes, size=shape),
    }


class TestCategoricalCrossEntropy:
    def test_by_hand(self):
        assert_close(
            ops.categorical_cross_entropy(LOGITS, tf.constant([[0.0, 1.0, 0.0]])), [math.log(4)]
        )

    def test_smoothing_by_hand(self):
        # Smoothing by 0.3 turns the targets into 0.1, 0.8 and 0.1.
        loss = ops.categorical_cross_entropy(LOGITS, tf.constant([[0.0, 1.0, 0.0]]), smoothing=0.3)
        assert_close(loss, [0.1 * math.log(8) + 0.8 * math.log(4) + 0.1 * math.log(8 / 5)])

    def test_a_confident_mistake_costs_a_lot_but_not_infinity(self):
        loss = ops.categorical_cross_entropy(
            tf.constant([[1000.0, 0.0]]), tf.constant([[0.0, 1.0]])
        )
        assert_close(loss, [1000])

    @given(randoms, shapes, sizes, smoothings)
    def test_values_and_gradients(self, random, shape, classes, smoothing):
        logits, targets = (
            random.normal(size=[*shape, classes]),
            random.dirichlet([1] * classes, shape),
        )
        check_op(
            ops.categorical_cross_entropy,
            logits=logits,
            targets=targets,
            smoothing=smoothing,
            reference=reference.categorical_cross_entropy,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.categorical_cross_entropy,
            logits=random(0).normal(size=[4, 4]),
            targets=np.eye(4),
            reference=reference.categorical_cross_entropy,
        )


class TestSparseCrossEntropy:
    def test_by_hand(self):
        assert_close(ops.sparse_cross_entropy(LOGITS, [2]), [math.log(8 / 5)])

    @given(randoms, shapes, sizes, smoothings)
    def test_equals_the_categorical_one(self, random, shape, classes, smoothing):
        logits, labels = labelled(random, shape, classes).values()
        categorical = ops.categorical_cross_entropy(logits, np.eye(classes)[labels], smoothing)
        assert_close(ops.sparse_cross_entropy(logits, labels, smoothing), categorical)

    @given(randoms, shapes, sizes, smoothings)
    def test_values_and_gradients(self, random, shape, classes, smoothing):
        check_op(
            ops.sparse_cross_entropy,
            **labelled(random, shape, classes),
            smoothing=smoothing,
            reference=reference.sparse_cross_entropy,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.sparse_cross_entropy,
            **labelled(random(0), [3, 2], 5),
            smoothing=0.1,
            reference=reference.sparse_cross_entropy,
        )


class TestAccuracy:
    def test_by_hand(self):
        logits = tf.constant([[0.0, 2.0], [3.0, 1.0], [5.0, 4.0], [1.0, 9.0]])  # says 1, 0, 0, 1
        assert_close(ops.correct(logits, [1, 0, 1, 1]), [1, 1, 0, 1])
        assert_close(ops.accuracy(logits, [1, 0, 1, 1]), 0.75)

    @pytest.mark.parametrize("op", [ops.correct, ops.accuracy])
    @given(randoms, shapes, sizes)
    def test_values(self, op, random, shape, classes):
        check_op(op, **labelled(random, shape, classes), reference=twin(op), skip=SLOW)

    @pytest.mark.parametrize("op", [ops.correct, ops.accuracy])
    def test_every_check(self, op):
        check_op(op, **labelled(random(0), [9], 2), reference=twin(op))


@pytest.mark.parametrize("shape", [[3, 1], [3, 3], [1], []])
def test_accuracy_never_broadcasts_its_labels(shape):
    with pytest.raises(TfrawError, match="one class number for each row"):
        ops.accuracy(tf.ones([3, 3]), tf.zeros(shape))


class TestPenalties:
    def test_by_hand(self):
        weights = tf.constant([[3.0, -4.0]])
        assert_close(ops.l1_penalty(weights, strength=0.1), 0.1 * (3 + 4))
        assert_close(ops.l2_penalty(weights, strength=0.1), 0.1 * (9 + 16))

    @pytest.mark.parametrize("op", [ops.l1_penalty, ops.l2_penalty])
    @given(randoms, shapes)
    def test_values_and_gradients(self, op, random, shape):
        check_op(op, weights=random.normal(size=shape), strength=0.3, reference=twin(op), skip=SLOW)

    @pytest.mark.parametrize("op", [ops.l1_penalty, ops.l2_penalty])
    def test_every_check(self, op):
        check_op(op, weights=random(0).normal(size=[3, 4]), reference=twin(op))


class TestBinaryCrossEntropy:
    def test_by_hand(self):
        logits = tf.math.log([[3.0, 3.0]])  # both probabilities are 3/4
        loss = ops.binary_cross_entropy(logits, tf.constant([[1.0, 0.0]]))
        assert_close(loss, [(math.log(4 / 3) + math.log(4)) / 2])

    def test_a_confident_mistake_costs_a_lot_but_not_infinity(self):
        logits, targets = tf.constant([[1000.0], [-1000.0]]), tf.constant([[0.0], [1.0]])
        assert_close(ops.binary_cross_entropy(logits, targets), [1000, 1000])

    @given(random=randoms, shape=shapes)
    def test_values_and_gradients(self, random, shape):
        logits, targets = 3 * random.normal(size=shape), random.uniform(size=shape)
        check_op(
            ops.binary_cross_entropy,
            logits=logits,
            targets=targets,
            reference=reference.binary_cross_entropy,
            skip=SLOW,
        )

    def test_every_check(self):
        logits, targets = random(0).uniform(size=[2, 3, 4])
        check_op(
            ops.binary_cross_entropy,
            logits=logits,
            targets=targets,
            reference=reference.binary_cross_entropy,
        )


class TestMeanSquaredError:
    def test_by_hand(self):
        loss = ops.mean_squared_error(tf.constant([[1.0, 5.0]]), tf.constant([[2.0, 2.0]]))
        assert_close(loss, [(1 + 9) / 2])

    @given(random=randoms, shape=shapes)
    def test_values_and_gradients(self, random, shape):
        predictions, targets = random.normal(size=[2, *shape])
        check_op(
            ops.mean_squared_error,
            predictions=predictions,
            targets=targets,
            reference=reference.mean_squared_error,
            skip=SLOW,
        )

    def test_every_check(self):
        predictions, targets = random(0).normal(size=[2, 3, 4])
        check_op(
            ops.mean_squared_error,
            predictions=predictions,
            targets=targets,
            reference=reference.mean_squared_error,
        )


@pytest.mark.parametrize("loss", [ops.binary_cross_entropy, ops.mean_squared_error])
def test_a_column_is_never_broadcast_against_a_row(loss):
    with pytest.raises(tf.errors.InvalidArgumentError):
        loss(tf.ones([3, 1]), tf.ones([3]))
