"""What the op tests share: random inputs.

An op's test file has the same three parts for each op: an example worked by hand, `check_op` over
shapes that hypothesis draws, and `check_op` with its slower checks too on a few of them.
"""

import numpy as np
from hypothesis import strategies as st

from tfraw import reference

# The checks that take too long to run on every shape that is drawn.
SLOW = ("second_gradients", "float32", "graph", "tuned", "xla", "batch")

sizes = st.integers(1, 5)
shapes = st.lists(sizes, min_size=1, max_size=4)
paddings = st.sampled_from(["SAME", "VALID"])
explicit = st.tuples(*[st.tuples(st.integers(0, 2), st.integers(0, 2))] * 2)
data_formats = st.sampled_from(["NHWC", "NCHW"])
randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)
random = np.random.default_rng


def pairs(low, high):
    """A number for the height and another for the width, since squares hide swapped axes."""
    return st.tuples(st.integers(low, high), st.integers(low, high))


def images(random, batch, sides, channels, data_format="NHWC"):
    shape = (batch, *sides, channels) if data_format == "NHWC" else (batch, channels, *sides)
    return random.normal(size=shape)


def twin(op):
    """An op's NumPy reference."""
    return getattr(reference, op.__name__)


def assert_close(found, expected, tolerance=1e-5):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=False)
