"""What the op tests share: random inputs, and the checks that every op must pass.

An op's test file has the same three parts for each op: an example worked by hand, `check` over
shapes that hypothesis draws, and `check_modes` on a few of them.
"""

import numpy as np
from hypothesis import strategies as st

from tfraw.ops.catalogue import CATALOGUE
from tfraw.study import op_checks

sizes = st.integers(1, 5)
shapes = st.lists(sizes, min_size=1, max_size=4)
paddings = st.sampled_from(["SAME", "VALID"])
data_formats = st.sampled_from(["NHWC", "NCHW"])
randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)
random = np.random.default_rng


def pairs(low, high):
    """A number for the height and another for the width, since squares hide swapped axes."""
    return st.tuples(st.integers(low, high), st.integers(low, high))


def images(random, batch, sides, channels, data_format="NHWC"):
    shape = (batch, *sides, channels) if data_format == "NHWC" else (batch, channels, *sides)
    return random.normal(size=shape)


def check(op, **arguments):
    """Values against NumPy; the tape against the hand-derived backward pass and against slopes."""
    entry = CATALOGUE[op.__name__]
    op_checks.check_values(entry, arguments)
    op_checks.check_backward(entry, arguments)
    op_checks.check_finite_differences(entry, arguments)


def check_modes(op, **arguments):
    """Eager, graph and XLA agree, and so do the plain and the tuned path."""
    op_checks.check_modes(CATALOGUE[op.__name__], arguments)


def assert_close(found, expected, tolerance=1e-5):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=False)
