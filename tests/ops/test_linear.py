import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

from tests.ops.checking import SLOW, assert_close, random, randoms, shapes, sizes, twin
from tfraw import TfrawError, check_op, ops, reference


def dense_arguments(random, batch, inputs, units):
    return {
        "x": random.normal(size=[batch, inputs]),
        "kernel": random.normal(size=[inputs, units]),
        "bias": random.normal(size=[units]),
    }


class TestDense:
    def test_by_hand(self):
        x = tf.constant([[1.0, 2.0]])
        kernel = tf.constant([[3.0, 0.0, -1.0], [4.0, 1.0, 2.0]])
        bias = tf.constant([0.5, 0.0, -3.0])
        # 1*3 + 2*4 + 0.5,   1*0 + 2*1 + 0,   1*-1 + 2*2 - 3
        assert_close(ops.dense(x, kernel, bias), [[11.5, 2.0, 0.0]])

    @given(randoms, sizes, sizes, sizes)
    def test_values_and_gradients(self, random, batch, inputs, units):
        check_op(
            ops.dense,
            **dense_arguments(random, batch, inputs, units),
            reference=reference.dense,
            skip=SLOW,
        )

    @given(random=randoms, shape=shapes, units=sizes)
    def test_any_leading_axes_and_no_bias(self, random, shape, units):
        x, kernel = random.normal(size=shape), random.normal(size=[shape[-1], units])
        check_op(ops.dense, x, kernel, reference=reference.dense, skip=SLOW)

    def test_every_check_on_sequences(self):
        x, kernel = random(0).normal(size=[2, 3, 4]), random(1).normal(size=[4, 5])
        check_op(ops.dense, x, kernel, np.arange(5.0), reference=reference.dense)

    @pytest.mark.parametrize(
        "shape", [(3, 5, 2), (7, 900, 600)], ids=["small", "wide enough to tune"]
    )
    def test_every_check(self, shape):
        check_op(ops.dense, **dense_arguments(random(0), *shape), reference=reference.dense)


class TestFlatten:
    def test_by_hand(self):
        two_images = tf.constant([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
        assert_close(ops.flatten(two_images), [[1, 2, 3, 4], [5, 6, 7, 8]])

    @given(randoms, shapes)
    def test_values_and_gradients(self, random, shape):
        check_op(ops.flatten, x=random.normal(size=shape), reference=reference.flatten, skip=SLOW)

    def test_every_check(self):
        check_op(ops.flatten, x=random(0).normal(size=[2, 3, 4, 5]), reference=reference.flatten)


class TestEmbedding:
    def test_by_hand(self):
        table = tf.constant([[0.0, 0.1], [1.0, 1.1], [2.0, 2.1]])
        assert_close(ops.embedding([[2, 0, 2]], table), [[[2.0, 2.1], [0.0, 0.1], [2.0, 2.1]]])

    @given(randoms, sizes, sizes, sizes, sizes)
    def test_values_and_gradients(self, random, batch, time, vocabulary, dimension):
        ids = random.integers(vocabulary, size=[batch, time])
        check_op(
            ops.embedding,
            ids=ids,
            table=random.normal(size=[vocabulary, dimension]),
            reference=reference.embedding,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.embedding,
            ids=np.array([[1, 1, 3], [0, 1, 3]]),
            table=random(0).normal(size=[5, 2]),
            reference=reference.embedding,
        )


def in_numpy(x, function):
    return reference.time_distributed(x, twin(function))


class TestTimeDistributed:
    def test_by_hand(self):
        x = tf.constant([[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]])  # one sample, three steps

        def total(step):
            return ops.dense(step, tf.ones([2, 1]), tf.zeros([1]))

        assert_close(ops.time_distributed(x, total), [[[3.0], [7.0], [11.0]]])

    @given(randoms, sizes, sizes, sizes)
    def test_values_and_gradients(self, random, batch, time, features):
        check_op(
            ops.time_distributed,
            x=random.normal(size=[batch, time, features]),
            function=ops.softmax,
            reference=in_numpy,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.time_distributed,
            x=random(0).normal(size=[2, 3, 4, 5]),
            function=ops.flatten,
            reference=in_numpy,
        )

    def test_needs_a_time_axis(self):
        with pytest.raises(TfrawError, match=r"\[samples, time steps, features\]"):
            ops.time_distributed(tf.ones([2, 3]), ops.relu)
