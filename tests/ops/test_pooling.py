import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

from tests.ops.checking import (
    SLOW,
    assert_close,
    data_formats,
    explicit,
    images,
    paddings,
    pairs,
    random,
    randoms,
    sizes,
    twin,
)
from tfraw import TfrawError, check_op, ops, reference

IMAGE = tf.constant(np.float32([[1, 5, 2], [3, 4, 8]])[None, :, :, None])
both_pools = pytest.mark.parametrize("pool", [ops.max_pool, ops.average_pool])


def test_max_pool_by_hand():
    # The windows are [[1, 5], [3, 4]] and, half outside the image, [[2], [8]].
    assert_close(ops.max_pool(IMAGE, size=2, padding="SAME")[0, :, :, 0], [[5, 8]])
    assert_close(ops.max_pool(IMAGE, size=2, padding="VALID")[0, :, :, 0], [[5]])


def test_only_the_winner_of_a_window_gets_a_gradient():
    with tf.GradientTape() as tape:
        tape.watch(IMAGE)
        y = ops.max_pool(IMAGE, size=2)
    assert_close(tape.gradient(y, IMAGE)[0, :, :, 0], [[0, 1, 0], [0, 0, 1]])


def test_average_pool_by_hand():
    # (1 + 5 + 3 + 4) / 4, and (2 + 8) / 2: padding is not counted.
    assert_close(ops.average_pool(IMAGE, size=2)[0, :, :, 0], [[3.25, 5]])


@both_pools
@given(randoms, sizes, pairs(3, 8), sizes, pairs(1, 3), pairs(1, 3), paddings, data_formats)
def test_values_and_gradients(
    pool, random, batch, sides, channels, size, strides, padding, data_format
):
    x = images(random, batch, sides, channels, data_format)
    check_op(
        pool,
        x=x,
        size=size,
        strides=strides,
        padding=padding,
        data_format=data_format,
        reference=twin(pool),
        skip=SLOW,
    )


@both_pools
@pytest.mark.parametrize(
    "options",
    [
        {"size": 2},
        {"size": 3, "strides": 2, "padding": 1},
        {"size": (3, 2), "strides": 1, "padding": "VALID", "data_format": "NCHW"},
    ],
    ids=str,
)
def test_every_check(pool, options):
    check_op(pool, x=random(0).normal(size=[2, 5, 7, 3]), **options, reference=twin(pool))


@both_pools
@given(random=randoms, sides=pairs(2, 6), size=pairs(3, 4), strides=pairs(1, 3), padding=explicit)
def test_explicit_padding_neither_wins_nor_counts(pool, random, sides, **window):
    x = images(random, 2, np.add(sides, 2), 2) - 10
    check_op(pool, x, **window, reference=twin(pool), skip=SLOW)
    assert np.max(pool(x, **window)) < -5


@both_pools
def test_a_window_must_hold_a_pixel(pool):
    with pytest.raises(TfrawError, match="could hold no pixel"):
        pool(IMAGE, size=2, padding=2)


class TestGlobalAveragePool:
    def test_by_hand(self):
        assert_close(ops.global_average_pool(IMAGE), [[23 / 6]])

    def test_a_sequence_is_averaged_up_to_its_length(self):
        x = tf.constant([[[2.0], [4.0], [np.nan]], [[9.0], [9.0], [9.0]]])
        assert_close(ops.global_average_pool(x, lengths=[2, 0]), [[3.0], [0.0]])

    @given(randoms, sizes, pairs(1, 5), sizes, data_formats)
    def test_values_and_gradients(self, random, batch, sides, channels, data_format):
        check_op(
            ops.global_average_pool,
            x=images(random, batch, sides, channels, data_format),
            data_format=data_format,
            reference=reference.global_average_pool,
            skip=SLOW,
        )
        lengths = random.integers(sides[0] + 1, size=batch)
        check_op(
            ops.global_average_pool,
            x=random.normal(size=[batch, *sides]),
            lengths=lengths,
            reference=reference.global_average_pool,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.global_average_pool,
            x=random(0).normal(size=[2, 5, 7, 3]),
            reference=reference.global_average_pool,
        )
