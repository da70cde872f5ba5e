"""graph, summary and profile of any function, and the difference between two stages."""

import functools
import json
from typing import TYPE_CHECKING

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tfraw.errors import TfrawError
from tfraw.models import Stack
from tfraw.study import profile

if TYPE_CHECKING:
    from tensorflow import Tensor

X = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
TOOLS = ("graph", "summary", "profile")


class Layer(tf.Module):
    def __init__(self):
        self.kernel, self.bias = tf.Variable(tf.ones([3, 5])), tf.Variable(tf.ones([5]))
        self.calls = tf.Variable(0, trainable=False)

    @tf.function
    def __call__(self, x):
        self.calls.assign_add(1)
        return tf.nn.relu(tf.nn.bias_add(x @ self.kernel, self.bias))


def branching(x):
    if tf.reduce_sum(x) > 0:
        return tf.exp(x)
    return tf.sin(x)


@pytest.fixture(autouse=True)
def short_measurements(monkeypatch):
    monkeypatch.setattr(profile, "_SECONDS", 0.01)


def calls(graph):
    return [(each.type, each.inputs) for each in graph.operations]


class TestGraph:
    def test_inputs_and_variables_have_the_names_of_the_code(self):
        w = tf.Variable(tf.ones([3, 2]))

        def function(x, pair, scale):
            return {"product": x @ w, "sum": (pair[0] + pair[1]) * scale}

        for each in (function, tf.function(function)):
            assert calls(tfraw.graph(each, X, (tf.constant(X), X), 2.0)) == [
                ("MatMul", ["x", "w"]),
                ("AddV2", ["pair[0]", "pair[1]"]),
                ("Mul", ["add", "#2"]),
            ]

    @pytest.mark.parametrize(
        ("stage", "mark"),
        [
            ("python", "ag__.converted_call"),
            ("traced", "MatMul(x, kernel)"),
            ("optimized", "MatMul + BiasAdd + Relu(x, kernel, bias"),
            ("hlo", "dot("),
            ("optimized_hlo", "f32[8,5]"),
        ],
    )
    def test_every_stage_of_a_module(self, stage, mark):
        layer = Layer()
        assert mark in tfraw.graph(layer, X, stage=stage).text
        assert layer.calls == 0

    def test_a_branch_on_a_tensor(self):
        assert "ag__.if_stmt" in tfraw.graph(branching, X, stage="python").text
        changes = tfraw.graph(branching, X, diff=True).changes
        assert [each.names for each in changes if each.kind == "inlined"] == [["cond"]]
        nested = tf.function(branching)
        assert tfraw.summary(lambda x: nested(x) + 1, X).rows[-1].op == "AddV2"

    def test_no_inputs_a_partial_and_a_signature(self):
        w = tf.Variable([1.0, 2.0])
        assert calls(tfraw.graph(lambda: tf.exp(w), stage="optimized")) == [("Exp", ["w"])]
        assert calls(tfraw.graph(lambda _, y: -y, X, X, stage="optimized")) == [("Neg", ["y"])]
        assert tfraw.graph(functools.partial(tf.reduce_sum, axis=1), X).operations[0].shape == [8]
        typed = tf.function(lambda x: x * w, input_signature=[tf.TensorSpec([2])])
        assert calls(tfraw.graph(typed, np.ones(2))) == [("Mul", ["x", "w"])]

    def test_after_a_run_the_choices_may_come_by_position(self, mlp_run, tmp_path):
        found = tfraw.graph(mlp_run, "optimized", "step", tmp_path / "step.txt")
        assert (found.stage, found.part) == ("optimized", "step")
        assert found.output.read_text() == found.text


class TestDiff:
    def test_a_dead_branch_a_constant_sum_and_a_layer(self):
        w, b = tf.Variable(tf.ones([3, 5])), tf.Variable(tf.ones([5]))

        def function(x):
            tf.exp(tf.sin(x))
            return tf.nn.relu(tf.nn.bias_add(x @ w, b)), x * tf.add(2.0, 3.0)

        found = tfraw.graph(function, X, diff=True)
        assert [(each.kind, each.before) for each in found.changes] == [
            ("pruned", ["Sin"]),
            ("pruned", ["Exp"]),
            ("folded", ["AddV2"]),
            ("fused", ["MatMul", "BiasAdd", "Relu"]),
        ]
        assert found.text.startswith("operations: 7 traced, 2 optimized")

    def test_a_duplicate_is_not_called_pruned(self):
        changes = tfraw.graph(lambda x: tf.exp(x) / (1 + tf.exp(x)), X, diff=True).changes
        assert [(each.kind, each.before) for each in changes] == [("rewritten", ["Exp"])]

    def test_a_model_on_the_command_line(self, command, mlp_run):
        changes = json.loads(command("graph", mlp_run, "--diff", "--plain", "--json").out)[
            "changes"
        ]
        assert [len(each["names"]) for each in changes if each["kind"] == "fused"] == [3, 2]
        assert "fused: 2" in command("graph", mlp_run, "--diff", "--plain").out


class TestSummary:
    def test_a_module_by_hand(self):
        found = tfraw.summary(Layer(), X)
        assert [(row.op, row.shape, row.variables, row.flops) for row in found.rows] == [
            ("MatMul", [8, 5], {"kernel": [3, 5]}, 2 * 8 * 3 * 5),
            ("BiasAdd", [8, 5], {"bias": [5]}, 40),
            ("Relu", [8, 5], {}, 40),
        ]
        assert (found.parameters, found.other_weights) == (20, 1)

    def test_several_inputs_and_outputs(self):
        w = tf.Variable(tf.ones([4]))
        found = tfraw.summary(lambda a, b: (tf.argmax(a, 1), b + 1, tf.exp(w)), X, X[:1])
        assert found.inputs == {"a": [8, 3], "b": [1, 3]}
        assert [row.shape for row in found.rows] == [[8], [1, 3], [4]]

    def test_one_of_our_own_models(self):
        model = Stack((6, 6, 1), 10, layers="conv4x3,relu,pool2")
        found = tfraw.summary(model, np.ones([2, 6, 6, 1], np.float32))
        assert found.parameters == (9 + 1) * 4 + (2 * 2 * 4 + 1) * 10
        assert found.rows[0].receptive_field == [3, 3]


class TestSummaryOfATrainingStep:
    # x @ kernel, the bias, the ReLU and the sum; then ReluGrad, and the gradients of both weights.
    FORWARD, BACKWARD = 2 * 8 * 3 * 5 + 40 + 40 + 40, 40 + 40 + 2 * 8 * 3 * 5

    @staticmethod
    def by_assign_sub(weights):
        return lambda gradients: [
            w.assign_sub(0.1 * g) for w, g in zip(weights, gradients, strict=True)
        ]

    @staticmethod
    def by_raw_kernel(weights):
        return lambda gradients: [
            tf.raw_ops.ResourceApplyGradientDescent(var=w.handle, alpha=0.1, delta=g)
            for w, g in zip(weights, gradients, strict=True)
        ]

    @staticmethod
    def by_optimizer(weights):
        return tfraw.optimizers.SGD(weights, 0.1).apply

    @pytest.mark.parametrize("decorate", [lambda step: step, tf.function], ids=["bare", "traced"])
    @pytest.mark.parametrize("returns_loss", [True, False])
    @pytest.mark.parametrize("way", ["by_assign_sub", "by_raw_kernel", "by_optimizer"])
    def test_flops_by_hand(self, way, returns_loss, decorate):
        layer = Layer()
        weights = [layer.kernel, layer.bias]
        update = getattr(self, way)(weights)

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(layer(x))
            update(tape.gradient(loss, weights))
            return loss if returns_loss else None

        found = tfraw.summary(decorate(step), X)
        unused_sum = 0 if returns_loss else 40
        assert found.flops == self.FORWARD - unused_sum + self.BACKWARD + 2 * 20
        assert found.parameters == sum(row.parameters for row in found.rows) == 20
        assert np.all(layer.kernel.numpy() == 1)

    def test_a_convolution_a_pool_and_a_gradient_that_needs_no_input(self):
        kernel, bias = tf.Variable(tf.ones([3, 3, 1, 2])), tf.Variable(tf.ones([2]))

        def step(x):
            with tf.GradientTape() as tape:
                features = tf.tanh(tf.nn.conv2d(x, kernel, 1, "VALID"))  # [1, 4, 4, 2]
                loss = tf.reduce_sum(
                    tf.nn.bias_add(tf.nn.max_pool2d(features, 2, 2, "VALID"), bias)
                )
            d_kernel, d_bias = tape.gradient(loss, [kernel, bias])
            kernel.assign_sub(d_kernel)
            bias.assign_sub(d_bias)

        rows = tfraw.summary(step, np.ones([1, 6, 6, 1], np.float32)).rows
        assert [(row.op, row.flops, row.receptive_field) for row in rows if row.flops] == [
            ("Conv2D", 2 * 32 * 9, [3, 3]),
            ("Tanh", 32, [3, 3]),
            ("MaxPool", 8 * 4, [4, 4]),
            ("BiasAddGrad", 8, None),
            ("MaxPoolGrad", 8 * 4, None),
            ("TanhGrad", 32, None),
            ("Conv2DBackpropFilter", 2 * 32 * 9, None),
            ("AssignSubVariableOp", 18, None),
            ("AssignSubVariableOp", 2, None),
        ]


def test_annotations_that_are_only_for_the_type_checker():
    def function(x: Tensor) -> Tensor:
        return tf.exp(x) if tf.reduce_sum(x) > 0 else x

    class Module(tf.Module):
        def __call__(self, x: Tensor) -> Tensor:
            return function(x)

    for each in (function, Module(), functools.partial(function)):
        assert tfraw.summary(each, X).inputs == {"x": [8, 3]}
        assert "Sum(x" in tfraw.graph(each, X).text
        assert "ag__" in tfraw.graph(each, X, stage="python").text
        assert tfraw.gradcheck(each, X).passed
    assert tfraw.profile(function, X).step_ms > 0


class TestProfile:
    def test_a_training_step_of_ones_own_is_undone(self):
        layer, random = Layer(), tf.random.Generator.from_seed(0)
        hidden = [tf.Variable(0.0)]

        def step(x):
            hidden[0].assign(random.normal([]))
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.tanh(x @ layer.kernel))
            layer.kernel.assign_sub(0.1 * tape.gradient(loss, layer.kernel))

        variables = (layer.kernel, hidden[0], random.state)
        before = [variable.numpy() for variable in variables]
        found = tfraw.profile(step, X)
        np.testing.assert_equal([variable.numpy() for variable in variables], before)
        assert {each.part for each in found.kernels if each.gflops} == {"forward", "gradient"}
        assert [each.name for each in found.ways if each.step_ms] == ["eager", "graph", "xla"]

    def test_what_xla_cannot_compile(self):
        ways = tfraw.profile(tf.strings.as_string, X).ways
        assert [each.name for each in ways if each.step_ms is None] == ["xla"]
        with pytest.raises(TfrawError, match=r"(?s)compiling.*failed.*AsString"):
            tfraw.graph(tf.strings.as_string, X, stage="hlo")


def test_a_function_on_the_command_line(command, tmp_path, mlp_run):
    (tmp_path / "f.py").write_text("def f(x, w):\n    x - 1\n    return x @ w\n")
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "w.npy", X.T)
    words = ("--function=f.py:f", "--input=x.npy", "--input=w.npy")
    assert "pruned: 1" in command("graph", *words, "--diff").out
    assert json.loads(command("summary", *words, "--json").out)["flops"] == 2 * 8 * 3 * 8
    assert "ms a call" in command("profile", *words).out
    assert "there is no file g.py" in command("graph", "--function=g.py:f").err
    assert "f.py is not an array" in command("graph", words[0], "--input=f.py").err
    assert "--input is for a function" in command("graph", words[1]).err
    assert "not both" in command("graph", mlp_run, *words).err


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        ((branching,), {}, "missing a required argument: 'x'"),
        ((branching, X), {"batch_size": 2}, "`batch_size` does not apply to a function"),
        ((Layer, X), {}, "Layer is a class"),
        ((tf.Module(), X), {}, "has no __call__"),
        ((lambda x: x @ x, X), {}, r"(?s)x: float32 \[8, 3\].*Dimensions must be equal"),
        ((lambda x: x.numpy(), X), {}, r"(?s)tracing.*test_any_function.py, line.*numpy"),
        ((branching, np.array([None])), {}, "x cannot be made a tensor"),
        ((branching, tf.TensorSpec([2])), {}, "x is a TensorSpec"),
        (("runs/any", X), {}, "inputs go after a function"),
        ((X,), {}, "of type ndarray"),
    ],
)
def test_misuse_names_its_cause(tool, arguments, settings, cause):
    with pytest.raises(TfrawError, match=cause):
        getattr(tfraw, tool)(*arguments, **settings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"part": "step"}, "`part` does not apply"),
        ({"diff": True, "stage": "hlo"}, "drop `stage=hlo`"),
        ({"diff": True, "output": "changes.svg"}, "difference is written as .txt"),
    ],
)
def test_choices_that_do_not_suit_each_other(options, cause):
    with pytest.raises(TfrawError, match=cause):
        tfraw.graph(branching, X, **options)
