import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfraw
from tests.fixtures import digits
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


def test_explicit_padding_by_hand():
    # One row of zeros above, and none elsewhere: the first windows see only the kernel's last row.
    y = ops.conv2d(IMAGE, KERNEL, padding=((1, 0), (0, 0)))
    assert_close(y[0, :, :, 0], [[-2, 0], [4, 0], [1, 4]])
    assert ops.conv2d(IMAGE, KERNEL, padding=1).shape == (1, 4, 4, 1)


def test_groups_by_hand():
    # The first filter sees only the first two channels, and the second only the last two.
    x, kernel = tf.constant([[[[1.0, 2.0, 3.0, 4.0]]]]), tf.constant([[[[1.0, 10.0], [1.0, 10.0]]]])
    assert_close(ops.conv2d(x, kernel), [[[[3, 70]]]])


@given(
    random=randoms,
    batch=sizes,
    sides=pairs(7, 10),
    channels=st.integers(1, 3),
    filters=st.integers(1, 3),
    groups=st.integers(1, 3),
    window=pairs(1, 4),
    strides=pairs(1, 3),
    dilations=pairs(1, 2),
    padding=paddings | explicit,
    data_format=data_formats,
)
def test_values_and_gradients(
    random,
    batch,
    sides,
    channels,
    filters,
    groups,
    window,
    strides,
    dilations,
    padding,
    data_format,
):
    check_op(
        ops.conv2d,
        x=images(random, batch, sides, groups * channels, data_format),
        kernel=random.normal(size=[*window, channels, groups * filters]),
        bias=random.normal(size=[groups * filters]),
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


@pytest.mark.parametrize("width", [1, 2], ids=["depthwise", "two groups"])
def test_every_check_in_groups(width):
    x, kernel = images(random(0), 2, (5, 6), 4), random(1).normal(size=[3, 2, width, 8])
    check_op(ops.conv2d, x, kernel, strides=2, padding=((1, 0), (2, 1)), reference=reference.conv2d)


@pytest.mark.parametrize("padding", [-1, (1, 2), 0.5, ((1, 2), (3,))])
def test_a_padding_that_could_mean_anything_is_refused(padding):
    with pytest.raises(TfrawError, match=r"\(\(top, bottom\), \(left, right\)\)"):
        ops.conv2d(IMAGE, KERNEL, padding=padding)


def test_channels_that_do_not_fit_the_kernel_are_explained():
    with pytest.raises(TfrawError, match="the images have 3 channels"):
        ops.conv2d(tf.ones([1, 4, 4, 3]), tf.ones([2, 2, 2, 4]))


class TestTranspose:
    def test_by_hand(self):
        # Each pixel stamps the kernel, times itself. At a stride of 1 the two stamps overlap.
        x = tf.constant([[[[1.0], [10.0]]]])
        apart = ops.conv2d_transpose(x, KERNEL, strides=2)
        assert_close(apart[0, :, :, 0], [[1, 2, 10, 20], [0, -1, 0, -10]])
        overlapping = ops.conv2d_transpose(x, KERNEL, padding="VALID")
        assert_close(overlapping[0, :, :, 0], [[1, 2 + 10, 20], [0, -1 + 0, -10]])

    @given(
        random=randoms,
        sides=pairs(5, 7),
        window=pairs(1, 4),
        strides=pairs(1, 3),
        dilations=pairs(1, 2),
        padding=paddings | explicit,
        data_format=data_formats,
    )
    def test_values_and_gradients(self, random, sides, window, data_format, **options):
        x, kernel = images(random, 2, sides, 3, data_format), random.normal(size=[*window, 2, 3])
        options |= {"bias": np.arange(2.0), "data_format": data_format, "skip": SLOW}
        check_op(ops.conv2d_transpose, x, kernel, **options, reference=reference.conv2d_transpose)

    @pytest.mark.parametrize("padding", ["SAME", 1])
    def test_every_check(self, padding):
        x, kernel = images(random(0), 2, (3, 4), 3), random(1).normal(size=[4, 3, 2, 3])
        options = {"strides": 2, "padding": padding}
        check_op(ops.conv2d_transpose, x, kernel, **options, reference=reference.conv2d_transpose)


def test_a_padded_depthwise_convolution_survives_the_graph_optimizer(tmp_path):
    layers = "conv4x3:stride=4,depthwise3:padding=1,conv_transpose2x3:stride=2:padding=1"
    assert tfraw.train(tmp_path, layers=layers, dataset=digits(), steps=30).test_accuracy > 0.3
