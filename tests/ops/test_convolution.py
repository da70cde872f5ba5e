import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

from tests.ops.checking import (
    SLOW,
    assert_close,
    data_formats,
    images,
    paddings,
    pairs,
    random,
    randoms,
    sizes,
)
from tfraw import TfrawError, check_op, ops, reference

IMAGE = np.float32([[1, 2, 0], [3, 1, 2], [0, 4, 1]])[None, :, :, None]
KERNEL = np.float32([[1, 2], [0, -1]])[:, :, None, None]


def test_by_hand():
    # The top left window is [[1, 2], [3, 1]]: 1*1 + 2*2 + 3*0 + 1*-1 = 4. No flipping.
    y = ops.conv2d(IMAGE, KERNEL, padding="VALID")
    assert_close(y[0, :, :, 0], [[4, 0], [1, 4]])


def test_same_padding_adds_its_odd_zeros_at_the_bottom_and_right():
    y = ops.conv2d(IMAGE, KERNEL, bias=[10.0], padding="SAME")
    assert_close(y[0, :, :, 0], [[14, 10, 10], [11, 14, 12], [18, 16, 11]])


def test_dilation_spreads_the_kernel_out():
    # With a gap between its taps, the kernel sees the four corners: 1*1 + 0*2 + 0*0 + 1*-1.
    assert_close(ops.conv2d(IMAGE, KERNEL, padding="VALID", dilations=2), [[[[0]]]])


@given(
    randoms,
    sizes,
    pairs(7, 10),
    sizes,
    sizes,
    pairs(1, 4),
    pairs(1, 3),
    pairs(1, 2),
    paddings,
    data_formats,
)
def test_values_and_gradients(
    random, batch, sides, channels, filters, window, strides, dilations, padding, data_format
):
    check_op(
        ops.conv2d,
        x=images(random, batch, sides, channels, data_format),
        kernel=random.normal(size=[*window, channels, filters]),
        bias=random.normal(size=[filters]),
        strides=strides,
        padding=padding,
        dilations=dilations,
        data_format=data_format,
        reference=reference.conv2d,
        skip=SLOW,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"padding": "SAME"},
        {"padding": "VALID", "strides": (2, 1), "data_format": "NCHW"},
        {"padding": "SAME", "dilations": (1, 2), "strides": 2},
    ],
    ids=str,
)
def test_every_check(options):
    x = images(random(0), 2, (7, 9), 3, options.get("data_format", "NHWC"))
    check_op(
        ops.conv2d,
        x=x,
        kernel=random(1).normal(size=[2, 3, 3, 4]),
        bias=np.arange(4.0),
        **options,
        reference=reference.conv2d,
    )


def test_a_missing_channel_axis_is_explained():
    with pytest.raises(TfrawError, match=r"\[samples, height, width, channels\].*\[5, 28, 28\]"):
        ops.conv2d(tf.ones([5, 28, 28]), KERNEL)
