import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.ops.checking import (
    SLOW,
    assert_close,
    data_formats,
    images,
    pairs,
    random,
    randoms,
    sizes,
)
from tfraw import check_op, ops, reference

IMAGE = tf.constant(np.float32([[2, 4], [6, 8]])[None, :, :, None])


def with_transforms(transforms):
    """The op and its reference as functions of x alone, since the transforms get no gradient."""
    return (
        lambda x, **layout: ops.warp(x, tf.constant(transforms, x.dtype), **layout),
        lambda x, **layout: reference.warp(x, transforms, **layout),
    )


class TestWarp:
    @pytest.mark.parametrize(
        ("transform", "expected"),
        [
            pytest.param([[1, 0, 0], [0, 1, 0]], [[2, 4], [6, 8]], id="identity"),
            pytest.param([[1, 0, 1], [0, 1, 0]], [[6, 8], [0, 0]], id="read one row further down"),
            pytest.param([[1, 0, 0], [0, 1, 0.5]], [[3, 2], [7, 4]], id="half a pixel blends two"),
            pytest.param([[1, 0, 0], [0, -1, 0]], [[4, 2], [8, 6]], id="mirror"),
            pytest.param([[0, 1, 0], [-1, 0, 0]], [[4, 8], [2, 6]], id="quarter turn"),
        ],
    )
    def test_by_hand(self, transform, expected):
        assert_close(ops.warp(IMAGE, np.float32([transform]))[0, :, :, 0], expected)

    @given(randoms, sizes, pairs(1, 6), sizes, data_formats)
    def test_values_and_gradients(self, random, batch, sides, channels, data_format):
        x = images(random, batch, sides, channels, data_format)
        op, numpy = with_transforms(random.normal(size=[batch, 2, 3]))
        check_op(op, x, data_format=data_format, reference=numpy, skip=SLOW)

    def test_every_check(self):
        op, numpy = with_transforms(random(1).normal(size=[2, 2, 3]))
        check_op(op, random(0).normal(size=[2, 5, 7, 3]), reference=numpy)


class TestAugment:
    def test_by_hand(self):
        images = ops.augment(tf.repeat(IMAGE, 200, axis=0), ops.Key(0), flip=True).numpy()
        forms, counts = np.unique(images.reshape(200, 4), axis=0, return_counts=True)
        assert forms.tolist() == [[2, 4, 6, 8], [4, 2, 8, 6]]
        assert counts.min() > 75

    def test_a_shift_stays_within_its_limit(self):
        dot = np.zeros([300, 9, 9, 1], np.float32)
        dot[:, 4, 4] = 1
        rows = np.einsum("nijc,i->n", ops.augment(dot, ops.Key(0), shift=2), np.arange(9)) - 4
        assert -2.001 < rows.min() < -1.8
        assert 1.8 < rows.max() < 2.001

    @given(randoms, sizes, pairs(2, 6), st.booleans(), data_formats)
    def test_values_and_gradients(self, random, batch, sides, flip, data_format):
        x = images(random, batch, sides, 2, data_format)
        check_op(
            ops.augment,
            x=x,
            key=ops.Key(3, batch),
            shift=1.5,
            rotate=40.0,
            scale=0.3,
            flip=flip,
            data_format=data_format,
            reference=reference.augment,
            skip=SLOW,
        )

    def test_every_check(self):
        x = random(0).normal(size=[4, 5, 7, 3])
        check_op(
            ops.augment,
            x=x,
            key=ops.Key(3),
            shift=1.0,
            rotate=20.0,
            scale=0.1,
            flip=True,
            reference=reference.augment,
        )
