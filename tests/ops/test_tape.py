"""The NumPy tape against `tf.GradientTape`."""

import subprocess
import sys
from typing import TYPE_CHECKING

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfraw
from tests.ops.checking import assert_close, randoms
from tfraw import ops, reference
from tfraw.reference import tape as tapes
from tfraw.reference.tape import Tape, Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

# From two earlier values and the shared weights, each step makes a new value.
STEPS = {
    "dense": lambda a, b, kernel, bias: (a, kernel, bias),
    "tanh": lambda a, b, kernel, bias: (a,),
    "softmax": lambda a, b, kernel, bias: (a,),
    "add": lambda a, b, kernel, bias: (a, b),
    "multiply": lambda a, b, kernel, bias: (a, bias),
    "batch_norm": lambda a, b, kernel, bias: (a, bias, bias),
}
places = st.integers(0, 100)
networks = st.lists(st.tuples(st.sampled_from(list(STEPS)), places, places), min_size=1, max_size=8)


def run(network, apply, x, kernel, bias):
    values = [x]
    for name, *chosen in network:
        a, b = (values[-1 - place % len(values)] for place in chosen)
        y = apply(name, *STEPS[name](a, b, kernel, bias))
        values.append(y[0] if name == "batch_norm" else y)
    return apply("multiply", values[-1], x)


@given(randoms, networks)
def test_gradients_of_networks_with_branches_and_shared_weights(random, network):
    arrays = [random.normal(size=shape) for shape in ([4, 3], [3, 3], [3])]
    tape, tensors = Tape(), [Tensor(each) for each in arrays]

    def in_numpy(name, *inputs):
        return tape.apply(getattr(reference, name, None) or getattr(tapes, name), *inputs)

    def in_tensorflow(name, *inputs):
        return (getattr(ops, name, None) or getattr(tf, name))(*inputs)

    found = tape.gradient(tape.apply(tapes.mean, run(network, in_numpy, *tensors)), tensors)
    variables = [tf.Variable(each) for each in arrays]
    with tf.GradientTape() as oracle:
        loss = tf.reduce_mean(run(network, in_tensorflow, *variables))
    for ours, theirs in zip(found, oracle.gradient(loss, variables), strict=True):
        assert (ours is None) == (theirs is None)
        if ours is not None:
            assert_close(ours, theirs, 1e-7)


def test_an_op_whose_annotations_are_only_for_the_type_checker():
    def double(x: NDArray):
        def backward(dy: NDArray):
            return {"x": 2 * dy}

        return 2 * x, backward

    tape, x = Tape(), Tensor(np.ones(2))
    assert tape.gradient(tape.apply(double, x), [x])[0].tolist() == [2, 2]


def test_numpy_cannot_compute_off_the_record():
    with pytest.raises(TypeError, match="the tape would miss this"):
        np.ones(2) * Tensor(np.ones(2))


def test_it_needs_no_tensorflow():
    program = "import sys, tfraw.reference.tape; tfraw.load_dataset(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "numpy" in modules
    assert "tensorflow" not in modules


def test_the_walk_adds_up_the_two_uses_of_x():
    # y = [3, 2], so dy = [2, 1]; only the first unit is on, so dz = [2, 0].
    assert "dense: dx += [2.0, 1.0], which makes [4.0, 2.0]" in str(tfraw.explain("tape"))
