"""Each tuned form gives the plain op's values and gradients, and is taken where it should be.

The arguments are drawn from all that the plain op accepts. The thresholds, below which a trick does
not pay, are lowered so that small tensors reach it.
"""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.ops.checking import assert_close, paddings, pairs, random, randoms, sizes
from tfraw import devices, ops, tuned
from tfraw.models import CNN
from tfraw.optimizers.rules import orthogonalized
from tfraw.tuned import dropout, fourier, processor, products, recurrence


def mostly(usual, *others):
    return st.sampled_from([usual] * 3 * len(others) + list(others))


def derivatives(function, inputs, order):
    """The outputs, the gradients of a random function of them, the gradients of one of those..."""
    if order == 0:
        return [tf.nest.flatten(function(*inputs))]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        lower = derivatives(function, inputs, order - 1)
        weighted = (y * random(order).normal(size=tuple(y.shape)) for y in lower[-1])
        total = sum(tf.reduce_sum(tf.sin(each)) for each in weighted)
    return [*lower, tape.gradient(total, inputs, unconnected_gradients="zero")]


def tricks_taken(function, *arrays, dtype=tf.float64, order=2, tolerance=1e-8):
    """Assert that the tuned graph agrees with the eager definition, and name its tricks."""
    inputs = [tf.constant(array, dtype) for array in arrays]
    with tuned.using(tuned.choose()):
        traced = tf.function(lambda *x: derivatives(function, list(x), order), autograph=False)
        fast = traced.get_concrete_function(*inputs)
    plain = derivatives(function, inputs, order)
    for found, expected in zip(*map(tf.nest.flatten, (fast(*inputs), plain)), strict=True):
        size = max(1, np.abs(expected).max())
        assert_close(found / size, expected / size, tolerance)
    return tuned.taken_in(fast.graph)


@pytest.fixture(scope="module", autouse=True)
def _on_a_cpu():
    with pytest.MonkeyPatch.context() as patch, tf.device("CPU"):
        patch.setattr(devices, "has_gpu", lambda: False)
        yield


@pytest.fixture
def without_avx512(monkeypatch):
    monkeypatch.setattr(processor, "has_avx512", lambda: False)


@settings(max_examples=25)
@given(
    random=randoms,
    batch=sizes,
    sides=pairs(7, 10),
    depth=pairs(1, 3),
    span=pairs(1, 4),
    groups=mostly(1, 2),
    bias=mostly("each filter", "one", "scalar"),
    window=st.tuples(mostly(1, (2, 1)), paddings, mostly(1, (1, 2)), mostly("NHWC", "NCHW")),
)
@example(random(0), 3, (7, 8), (1, 1), (3, 2), 2, "each filter", (1, "SAME", 1, "NHWC"))
@example(random(0), 3, (7, 8), (2, 3), (3, 2), 1, "one", (1, "SAME", 1, "NHWC"))
def test_conv2d(random, batch, sides, depth, span, groups, bias, window):
    channels, filters = depth[0] * groups, depth[1] * groups
    shape = (batch, *sides, channels) if window[3] == "NHWC" else (batch, channels, *sides)
    bias_shape = {"each filter": [filters], "one": [1], "scalar": []}[bias]
    arrays = (random.normal(size=size) for size in (shape, [*span, depth[0], filters], bias_shape))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fourier, "pays", lambda *_: True)
        taken = tricks_taken(
            lambda *x: ops.conv2d(*x, *window), *arrays, dtype=tf.float32, tolerance=2e-3
        )
    is_usual = (groups, window[0], *window[2:]) == (1, 1, 1, "NHWC")
    assert taken == (["doubled_image"] if batch == 1 else ["fourier_gradients"] * is_usual)


@pytest.mark.parametrize(("avx512", "spans"), [(False, [5, 7]), (True, [7])])
def test_faster_products_leave_fewer_kernels_worth_a_transform(monkeypatch, avx512, spans):
    monkeypatch.setattr(processor, "has_avx512", lambda: avx512)
    kernels = {span: [span, span, 32, 64] for span in (1, 3, 5, 7)}
    assert [s for s, k in kernels.items() if fourier.pays([50, 14, 14, 32], k, "SAME")] == spans


@settings(max_examples=8)
@given(random=randoms, sides=pairs(6, 11), span=pairs(1, 6), padding=paddings)
def test_the_fourier_gradients_are_exact_in_float64(random, sides, span, padding):
    x, kernel = random.normal(size=[2, *sides, 3]), random.normal(size=[*span, 3, 2])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fourier, "pays", lambda *_: True)
        assert tricks_taken(lambda *x: ops.conv2d(*x, padding=padding), x, kernel, tolerance=1e-9)


@pytest.mark.usefixtures("without_avx512")
def test_the_fourier_gradients_lose_nothing_in_float32():
    x, kernel = random(0).normal(size=[50, 14, 14, 32]), random(1).normal(size=[5, 5, 32, 64]) / 30
    assert tricks_taken(ops.conv2d, x, kernel, dtype=tf.float32, order=1, tolerance=5e-6)


@given(
    random=randoms,
    shape=st.tuples(sizes, sizes, st.integers(2, 5)),
    stacked=mostly("neither", "x", "kernel", "both"),
    bias=mostly("each unit", "one", "each output"),
)
@example(random(0), (2, 3, 4), "kernel", "each unit")
@example(random(0), (2, 3, 4), "neither", "each unit")
def test_dense(random, shape, stacked, bias):
    batch, inputs, units = shape
    shapes = (
        [2] * (stacked in ("x", "both")) + [batch, inputs],
        [2] * (stacked in ("kernel", "both")) + [inputs, units],
        {"each unit": [units], "one": [1], "each output": [batch, units]}[bias],
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_LARGE", 1)
        taken = tricks_taken(ops.dense, *(random.normal(size=size) for size in shapes), order=3)
    assert taken == ["gradients_in_turn"] * ((stacked, bias) == ("neither", "each unit"))


@given(
    random=randoms,
    shape=st.lists(st.integers(2, 4), min_size=4, max_size=4),
    rank=mostly(4, 2, 3),
    axis=mostly(-1, 1),
    shared=mostly("neither", "gamma", "beta"),
    epsilon=st.sampled_from([1e-7, 1e-3, 0.5]),
)
@example(random(0), [2, 3, 4, 2], 4, -1, "gamma", 1e-3)
@example(random(0), [2, 3, 4, 2], 4, -1, "neither", 1e-3)
def test_batch_norm(random, shape, rank, axis, shared, epsilon):
    x = random.normal(size=[4, *shape[1:rank]])
    gamma, beta = (
        random.normal(size=1 if n == shared else x.shape[axis]) for n in ("gamma", "beta")
    )
    taken = tricks_taken(
        lambda *x: ops.batch_norm(*x, epsilon, axis),
        *(x, gamma, beta),
        dtype=tf.float32,
        order=3,
        tolerance=2e-3,
    )
    assert taken == ["fused_batch_norm"] * ((rank, axis, shared) == (4, -1, "neither"))


@pytest.mark.parametrize("size", [19_999, 20_000])
def test_dropout(size):
    x, key = random(0).normal(size=[1, size]), ops.Key(3, step=7, first_example=2)
    taken = tricks_taken(lambda x: ops.dropout(x, 0.3, key), x)
    assert taken == ["fused_mask"] * (size >= dropout._LARGE)


@settings(max_examples=8)
@given(random=randoms, shape=st.tuples(st.integers(2, 9), st.integers(2, 9)))
@example(random(0), (8, 3))
@example(random(0), (3, 8))
def test_muons_orthogonalization(random, shape):
    taken = tricks_taken(orthogonalized, random.normal(size=shape), order=1)
    assert taken == ["gram_steps"] * (max(shape) >= 2 * min(shape))


@pytest.mark.parametrize("singular_values", [np.logspace(0, -6, 64), np.eye(64)[0], np.zeros(64)])
def test_squaring_an_ill_conditioned_gradient_loses_little_in_float32(singular_values):
    left, _, right = np.linalg.svd(random(0).normal(size=[400, 64]), full_matrices=False)
    gradient = left * singular_values @ right
    taken = tricks_taken(orthogonalized, gradient, dtype=tf.float32, order=0, tolerance=1e-3)
    assert taken == ["gram_steps"]


@settings(max_examples=8)
@given(
    random=randoms,
    op=st.sampled_from([ops.lstm, ops.rnn]),
    shape=st.tuples(st.integers(2, 4), st.integers(1, 3), sizes, st.integers(2, 3)),
    padded=st.booleans(),
    shared=mostly("nothing", "state", "bias"),
    compiled=st.booleans(),
)
@example(random(0), ops.lstm, (4, 3, 2, 3), True, "nothing", True)
@example(random(0), ops.lstm, (4, 3, 2, 3), False, "state", True)
@example(random(0), ops.rnn, (16, 2, 2, 3), True, "nothing", True)  # the weights go on the left
def test_recurrent_layers(random, op, shape, padded, shared, compiled):
    batch, time, features, units = shape
    gates, states = (4, 2) if op is ops.lstm else (1, 1)
    shapes = [
        [batch, time, features],
        [features, gates * units],
        [units, gates * units],
        [1 if shared == "bias" else gates * units],
        *[[1 if shared == "state" else batch, units]] * states,
    ]
    lengths = random.integers(time + 2, size=batch) if padded else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processor, "has_avx512", lambda: False)
        patch.setattr(recurrence, "_LARGE", 1 if compiled else np.inf)
        patch.setattr(recurrence, "_WORTH_COMPILING", 1 if compiled else np.inf)
        taken = tricks_taken(lambda *x: op(*x, lengths), *(random.normal(size=s) for s in shapes))
    assert taken == ["recurrent_loops"] * (shared == "nothing" and time > 1)


@pytest.mark.parametrize("activation", [ops.relu, ops.tanh])
@pytest.mark.usefixtures("without_avx512")
def test_bfloat16_through_float32_kernels_differs_only_by_its_rounding(activation):
    model = CNN((8, 8, 1), 3, filters=(4, 10), hidden=16, activation=activation)
    x = tf.cast(random(0).uniform(size=[16, 8, 8, 1]), tf.bfloat16)

    def step():
        with tf.GradientTape() as tape:
            logits = model(x)
            loss = tf.reduce_sum(tf.cast(logits, tf.float32) ** 2)
        return logits, *tape.gradient(loss, model.trainable_variables)

    with tuned.using(tuned.choose()):
        traced = tf.function(step, autograph=False).get_concrete_function()
    assert tuned.taken_in(traced.graph) == ["float32_kernels"]
    for found, expected in zip(traced(), step(), strict=True):
        assert found.dtype == expected.dtype
        found, expected = (tf.cast(each, tf.float32) for each in (found, expected))
        assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("second_reader", [0, 1])
def test_a_tape_inside_a_model_sees_every_tensor_between_two_ops(second_reader):
    def saliency(x, kernel, bias):
        with tf.GradientTape() as tape:
            h = ops.relu(ops.conv2d(x, kernel, bias))
            tape.watch(h)
            y = tf.reduce_sum(ops.max_pool(h) ** 2) + (tf.reduce_sum(h) if second_reader else 0)
        return tape.gradient(y, h)

    shapes = [2, 6, 6, 1], [3, 3, 1, 9], [9]
    assert not tricks_taken(saliency, *(random(0).normal(size=size) for size in shapes), order=1)


def test_which_tricks_are_on(monkeypatch):
    assert tuned.choose() == set(tuned.TRICKS)
    assert tuned.choose("xla") == {"many_steps", "gram_steps"}
    assert not tuned.choose(plain=True) | tuned.choose("eager")
    lone = tf.function(lambda: ops.conv2d(tf.ones([1, 3, 3, 1]), tf.ones([2, 2, 1, 1])))
    assert not tuned.taken_in(lone.get_concrete_function().graph)  # unless asked for
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    assert tuned.choose() == {"many_steps", "compiled_update", "fused_batch_norm"}
