"""Each trick gives the plain path's values and gradients, and is really taken where it applies."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings

from tests.ops.checking import assert_close, paddings, pairs, random, randoms, sizes
from tfraw import ops, tuned
from tfraw.config.words import ACTIVATIONS
from tfraw.models import CNN
from tfraw.ops.catalogue import CATALOGUE
from tfraw.study import op_checks
from tfraw.tuned import fourier, precision, processor, products, recurrence


@pytest.fixture
def without_avx512(monkeypatch):
    monkeypatch.setattr(processor, "has_avx512", lambda: False)


def assert_tuned_is_plain(entry, arguments, dtype=np.float64, tolerance=1e-9):
    plain = op_checks.run(entry, arguments, "eager", dtype)
    fast = op_checks.run(entry, arguments, "tuned", dtype)
    for found, expected in zip(tf.nest.flatten(fast), tf.nest.flatten(plain), strict=True):
        size = max(1, np.abs(expected).max())
        assert_close(found / size, expected / size, tolerance)


def operations(path, function, shape):
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, [x, *tape.watched_variables()])

    with tuned.path(path):
        return (
            tf.function(step, autograph=False)
            .get_concrete_function(tf.TensorSpec(shape))
            .graph.get_operations()
        )


@settings(max_examples=12)
@given(randoms, sizes, pairs(6, 11), sizes, sizes, pairs(1, 6), paddings)
def test_the_fourier_gradients_are_right_for_any_shape(
    random, batch, sides, channels, filters, window, padding
):
    arguments = {
        "x": random.normal(size=[batch, *sides, channels]),
        "kernel": random.normal(size=[*window, channels, filters]),
        "padding": padding,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fourier, "pays", lambda *_: True)
        assert_tuned_is_plain(CATALOGUE["conv2d"], arguments)


def test_a_lone_picture_gets_company_and_the_same_answer():
    x, kernel = random(0).normal(size=[1, 6, 7, 2]), random(1).normal(size=[3, 2, 2, 4])
    assert_tuned_is_plain(CATALOGUE["conv2d"], {"x": x, "kernel": kernel})


@pytest.mark.parametrize(("avx512", "spans"), [(False, [5, 7]), (True, [7])])
def test_faster_products_leave_fewer_kernels_worth_a_transform(monkeypatch, avx512, spans):
    monkeypatch.setattr(processor, "has_avx512", lambda: avx512)
    kernels = {span: [span, span, 32, 64] for span in (1, 3, 5, 7)}
    assert [s for s, k in kernels.items() if fourier.pays([50, 14, 14, 32], k, "SAME")] == spans


@pytest.mark.usefixtures("without_avx512")
def test_the_fourier_gradients_lose_nothing_in_float32():
    x, kernel = random(0).normal(size=[50, 14, 14, 32]), random(1).normal(size=[5, 5, 32, 64])
    assert fourier.pays(x.shape, kernel.shape, "SAME")
    assert_tuned_is_plain(CATALOGUE["conv2d"], {"x": x, "kernel": kernel}, np.float32, 5e-6)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    "window",
    [
        {"size": 2},
        {"size": 3, "strides": 2, "padding": "VALID"},
        {"size": 2, "data_format": "NCHW"},
    ],
    ids=str,
)
@pytest.mark.parametrize("add", [tf.add, tf.nn.bias_add])
def test_pooling_first_is_the_same_function(activation, window, add):
    def block(x, bias):
        return ops.max_pool(getattr(ops, activation)(add(x, bias)), **window)

    entry = replace(CATALOGUE["max_pool"], function=block, differentiable=("x", "bias"))
    assert_tuned_is_plain(
        entry, {"x": 2 * random(0).normal(size=[2, 7, 5, 3]), "bias": np.array([-1, 0.2, 1])}
    )


@pytest.mark.parametrize(
    ("activation", "pooled"),
    [
        (ops.tanh, "Conv2D"),
        (ops.gelu, "RealDiv"),
        (lambda x: ops.leaky_relu(x, -1), "LeakyRelu"),
    ],
)
def test_pooling_moves_only_past_what_never_decreases(activation, pooled):
    graph = operations(
        "graph", CNN((8, 8, 1), 2, filters=(2, 2), hidden=2, activation=activation), [2, 8, 8, 1]
    )
    assert {op.inputs[0].op.type for op in graph if op.type == "MaxPool"} == {pooled}


@pytest.mark.parametrize("wrap", [lambda model: model, tf.function], ids=["bare", "nested"])
def test_a_relu_before_a_pool_is_differentiated_after_it(wrap):
    model = CNN((8, 8, 1), 2, filters=(2, 11), hidden=5)
    graph = operations("graph", model, [2, 8, 8, 1])
    sides = [op.outputs[0].shape[1:-1] for op in graph if op.type == "ReluGrad"]
    assert sides == [[], [2, 2], [4, 4]]

    x = random(0).normal(size=[2, 8, 8, 1])
    entry = replace(CATALOGUE["max_pool"], function=lambda x: wrap(model)(x))
    assert_tuned_is_plain(entry, {"x": x}, np.float32, 1e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("pooled", [True, False])
@settings(max_examples=2)
@given(randoms, pairs(9, 20), paddings)
def test_filler_channels_change_nothing(activation, pooled, random, filters, padding):
    def block(x, first, bias, second):
        x = getattr(ops, activation)(ops.conv2d(x, first, bias, padding=padding))
        return ops.conv2d(ops.max_pool(x) if pooled else x, second)

    shapes = {
        "x": [2, 7, 6, 3],
        "first": [3, 2, 3, filters[0]],
        "bias": filters[:1],
        "second": [2, 2, *filters],
    }
    entry = replace(CATALOGUE["conv2d"], function=block, differentiable=tuple(shapes))
    assert_tuned_is_plain(entry, {name: random.normal(size=size) for name, size in shapes.items()})


@pytest.mark.parametrize("bias", [0.5, [0.5], [0.5] * 9, np.ones([3, 3, 9])], ids=range(4))
def test_filler_leaves_any_bias_that_broadcasts_as_it_is(bias):
    x, kernel = random(0).normal(size=[2, 3, 3, 1]), random(1).normal(size=[2, 2, 1, 9])
    entry = replace(
        CATALOGUE["conv2d"],
        function=lambda x, kernel: ops.max_pool(ops.relu(ops.conv2d(x, kernel, bias))),
    )
    assert_tuned_is_plain(entry, {"x": x, "kernel": kernel})


def test_filler_stays_on_from_one_convolution_to_the_next():
    model = CNN((8, 8, 1), 2, filters=(30, 15), hidden=2)
    graph = operations("graph", model, [2, 8, 8, 1])
    assert [op.inputs[1].shape[2:] for op in graph if op.type == "Conv2D"] == [[1, 32], [32, 16]]


@pytest.mark.parametrize("bias", ["each unit", "one", "each output"])
@settings(max_examples=5)
@given(randoms, sizes, sizes, sizes)
def test_the_gradients_of_a_wide_dense_layer(bias, random, batch, inputs, units):
    bias_shape = {"each unit": [units], "one": [1], "each output": [batch, units]}[bias]
    shapes = {"x": [batch, inputs], "kernel": [inputs, units], "bias": bias_shape}
    arguments = {name: random.normal(size=shape) for name, shape in shapes.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_LARGE", 1)
        assert_tuned_is_plain(CATALOGUE["dense"], arguments)


@pytest.mark.parametrize("activation", [ops.relu, ops.tanh])
def test_bfloat16_through_float32_kernels_differs_only_by_its_rounding(monkeypatch, activation):
    monkeypatch.setattr(precision, "has_bfloat16", lambda: False)
    model = CNN((8, 8, 1), 3, filters=(4, 10), hidden=16, activation=activation)
    x = tf.cast(random(0).uniform(size=[16, 8, 8, 1]), tf.bfloat16)

    def step():
        with tf.GradientTape() as tape:
            logits = model(x)
            loss = tf.reduce_sum(tf.cast(logits, tf.float32) ** 2)
        return logits, *tape.gradient(loss, model.trainable_variables)

    with tuned.path("graph"):
        traced = tf.function(step, autograph=False).get_concrete_function()
    products = [op for op in traced.graph.get_operations() if op.type in ("Conv2D", "MatMul")]
    assert {op.outputs[0].dtype for op in products} == {tf.float32}
    for found, expected in zip(traced(), step(), strict=True):
        assert found.dtype == expected.dtype
        found, expected = (tf.cast(each, tf.float32) for each in (found, expected))
        assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize(("name", "gates"), [("lstm", 4), ("rnn", 1)])
@pytest.mark.parametrize("lengths", [None, np.arange(16) % 5], ids=["full", "padded"])
@pytest.mark.usefixtures("without_avx512")
def test_large_recurrent_weights_on_the_left_give_the_same(monkeypatch, name, gates, lengths):
    monkeypatch.setattr(recurrence, "_LARGE", 1)
    monkeypatch.setattr(recurrence, "_WORTH_COMPILING", 1)
    shapes = {
        "x": [16, 4, 3],
        "kernel": [3, 5 * gates],
        "recurrent_kernel": [5, 5 * gates],
        "bias": [5 * gates],
        **{state: [16, 5] for state in ("hidden", "cell")[:gates]},
    }
    arguments = {key: random(len(key)).normal(size=shape) for key, shape in shapes.items()}
    assert_tuned_is_plain(CATALOGUE[name], {**arguments, "lengths": lengths}, np.float32, 1e-5)


def test_your_own_tape_can_ask_for_the_activations_before_a_pool():
    @tf.function
    def gradient(x):
        with tf.GradientTape() as tape:
            activations = ops.relu(x)
            tape.watch(activations)
            y = ops.max_pool(activations)
        return tape.gradient(y, activations)

    assert_close(
        gradient(tf.reshape([1.0, 2.0, 4.0, 3.0], [1, 2, 2, 1]))[0, :, :, 0], [[0, 0], [1, 0]]
    )


@pytest.mark.usefixtures("without_avx512")
def test_the_cnn_takes_the_tricks_and_plain_takes_none():
    model = CNN((28, 28, 1), 10)
    fast, plain = (
        [op.type for op in operations(path, model, [50, 28, 28, 1])] for path in ("graph", "plain")
    )
    assert fast.count("Conv2D") == plain.count("Conv2D") == 2
    assert fast.count("Conv2DBackpropInput") < plain.count("Conv2DBackpropInput") == 2
    assert "IdentityN" in fast  # the mark of a custom gradient
    assert "IdentityN" not in plain
