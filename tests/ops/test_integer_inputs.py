"""The reference and the tape give for integers and booleans what they give for the same floats."""

import numpy as np
import pytest
import tensorflow as tf

from tfraw import TfrawError, reference
from tfraw.ops.catalogue import CATALOGUE
from tfraw.reference.tape import Tape, Tensor, add, mean, multiply

each_entry = pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)
each_dtype = pytest.mark.parametrize("dtype", [np.int64, np.int8, np.uint8, np.bool_])


def whole_numbers(random, shape, dtype):
    """Large enough that a sum or a product overflows eight bits."""
    return random.integers(0, 2 if dtype is np.bool_ else 128, shape).astype(dtype)


def forward_and_backward(entry, drawn_as, given_as):
    random = np.random.default_rng(0)
    inputs = {
        name: whole_numbers(random, value.shape, drawn_as).astype(given_as)
        for name, value in entry.example.items()
        if isinstance(value, np.ndarray) and value.dtype.kind == "f"
    }
    output, backward = entry.run_reference({**entry.example, **inputs})
    outputs = output if isinstance(output, tuple) else (output,)
    upstream = [whole_numbers(random, np.shape(y), drawn_as).astype(given_as) for y in outputs]
    return [*outputs, *backward(*upstream[: len(entry.outputs)]).values()]


@each_entry
@each_dtype
def test_every_op_forward_and_backward(entry, dtype):
    found, expected = (forward_and_backward(entry, dtype, each) for each in (dtype, np.float64))
    for ours, in_floats in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, in_floats, strict=True)


@each_entry
def test_every_op_runs_on_the_tape_with_its_indices_as_tensors(entry):
    arguments = {
        name: Tensor(value) if isinstance(value, np.ndarray) else value
        for name, value in entry.example.items()
    }
    if "function" in arguments:
        arguments["function"] = reference.softmax
    tape = Tape()
    tape.apply(entry.reference, **arguments)
    first, *others = tape.records[0].outputs
    found = tape.gradient(first, [arguments[name] for name in entry.differentiable])
    upstream = [np.ones_like(first.value), *(np.zeros_like(y.value) for y in others)]
    expected = entry.run_reference(entry.example)[1](*upstream[: len(entry.outputs)])
    np.testing.assert_equal(found, [expected[name] for name in entry.differentiable])


@each_dtype
def test_the_tape(dtype):
    def halved_square(x):
        return x * x / 2, lambda dy: {"x": dy * x}

    values = whole_numbers(np.random.default_rng(0), 6, dtype)
    tape, x = Tape(), Tensor(values)
    y = tape.apply(add, tape.apply(multiply, x, x), tape.apply(halved_square, x))
    loss = tape.apply(mean, y)
    assert loss.value == pytest.approx(np.mean(1.5 * values.astype(float) ** 2))
    np.testing.assert_allclose(tape.gradient(loss, [x])[0], values / 2)
    assert tape.gradient(x, [x])[0].dtype == np.float64


def test_float32_stays_float32_and_options_stay_integers():
    x = np.ones([1, 4, 4, 2], np.float32)
    y, backward = reference.max_pool(x, size=np.array([2, 2]), strides=np.int64(2))
    assert y.dtype == backward(y)["x"].dtype == multiply(x, 2)[0].dtype == np.float32
    tokens = np.array([[[1], [2], [9]]], np.uint8)
    assert reference.global_average_pool(tokens, lengths=np.array([2]))[0] == 1.5


WEIGHTED = [each for each in CATALOGUE.values() if {"kernel", "gamma"} & set(each.example)]


@pytest.mark.parametrize("entry", WEIGHTED, ids=lambda entry: entry.name)
def test_no_tensorflow_op_rounds_its_weights_to_suit_whole_inputs(entry):
    arrays = {n: tf.constant(x) for n, x in entry.example.items() if isinstance(x, np.ndarray)}
    with pytest.raises(TfrawError, match="the input is int32"):
        entry.function(**{**entry.example, **arrays, "x": tf.cast(arrays["x"], tf.int32)})
