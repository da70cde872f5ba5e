"""summary, record, graph, profile and explain."""

import json
import re

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import digits, weights_of
from tests.ops.checking import assert_close
from tfraw import reference
from tfraw.models import Stack
from tfraw.ops.catalogue import CATALOGUE
from tfraw.study import profile
from tfraw.study.graphs import kernels, protos
from tfraw.tuned import updates

SMALL_CNN = {"model": "cnn", "filters": (4, 4), "hidden": 8, "batch_size": 4}


@pytest.fixture(autouse=True)
def _small_updates_are_compiled_too(monkeypatch):
    monkeypatch.setattr(updates, "_LARGE", 1)


class Raw(tf.Module):
    """It calls tf.nn directly, inside a tf.function of its own."""

    def __init__(self):
        self.kernel, self.head = tf.Variable(tf.ones([3, 3, 1, 2])), tf.Variable(tf.ones([2, 10]))

    @tf.function
    def __call__(self, x):
        x = tf.nn.relu(tf.nn.conv2d(x, self.kernel, 1, "VALID", dilations=2))
        return tf.reduce_mean(x, [1, 2]) @ self.head


class TestSummary:
    def test_the_cnn_by_hand(self, command):
        summary = json.loads(command("summary", "--model=cnn", "--json").out)
        rows = {row["name"]: row for row in summary["rows"]}
        assert summary["parameters"] == sum(row["parameters"] for row in rows.values()) == 3_274_634
        assert rows["conv2/conv2d"] == {
            "name": "conv2/conv2d",
            "op": "conv2d",
            "shape": [14, 14, 64],
            "variables": {"conv2_kernel": [5, 5, 32, 64], "conv2_bias": [64]},
            "parameters": 51_264,
            "flops": 14 * 14 * 64 * (2 * 5 * 5 * 32 + 1),
            "activation_bytes": 14 * 14 * 64 * 4,
            "receptive_field": [14, 14],
        }
        assert rows["conv2/max_pool"]["receptive_field"] == [16, 16]

    def test_a_module_that_calls_tf_nn(self):
        rows = tfraw.summary(model=Raw, dataset=digits()).rows
        assert [row.op for row in rows] == ["scaling", "Conv2D", "Relu", "Mean", "MatMul"]
        assert (rows[1].variables, rows[1].receptive_field) == ({"kernel": [3, 3, 1, 2]}, [5, 5])

    def test_an_lstm_counts_every_time_step(self):
        lstm = next(
            row for row in tfraw.summary(model="lstm", dataset=digits()).rows if row.op == "lstm"
        )
        assert (lstm.shape, lstm.parameters) == ([128], 4 * 128 * (28 + 128 + 1))
        assert lstm.flops == pytest.approx(28 * 2 * lstm.parameters, rel=0.04)


class TestRecord:
    def test_outputs_and_gradients_are_those_of_numpy(self, mlp_run):
        w, batch = weights_of(mlp_run), digits().test.sample(5)
        recorded = tfraw.record(mlp_run, batch.inputs, batch.targets)
        hidden = np.maximum(
            batch.inputs.reshape(5, -1) / 255 @ w["dense1_kernel"] + w["dense1_bias"], 0
        )
        logits, dense_backward = reference.dense(hidden, w["output_kernel"], w["output_bias"])
        d_logits = reference.sparse_cross_entropy(logits, batch.targets)[1](np.full(5, 1 / 5))[
            "logits"
        ]
        assert_close(recorded["dense1/relu"].output, hidden)
        assert_close(recorded["dense1/relu"].gradient, dense_backward(d_logits)["x"])

    def test_the_model_is_left_as_it_was(self):
        model = Stack((28, 28, 1), 10, layers="dense4,batch_norm")
        assert "batch_norm1/batch_norm" in tfraw.record(
            model=model, dataset=digits(), training=True
        )
        assert model.batch_norm1.batches_seen == 0


class TestGraph:
    def test_the_step_has_three_parts_and_plain_has_no_compiled_update(self):
        for plain, update in ((False, "StatefulPartitionedCall"), (True, "Sqrt")):
            operations = tfraw.graph(
                part="step", plain=plain, dataset=digits(), **SMALL_CNN
            ).operations
            parts = {each.type: each.part for each in operations}
            assert (parts["Conv2D"], parts["Conv2DBackpropFilter"], parts[update]) == (
                "forward",
                "gradient",
                "update",
            )
            assert ("StatefulPartitionedCall" in parts) != plain

    def test_the_tricks_in_use_are_listed(self, command):
        flags = ("--layers=conv4x3,tanh,pool2", "--max_examples=20")
        tuned, plain = (
            json.loads(command("graph", *flags, "--part=step", "--json", each).out)
            for each in ("--noplain", "--plain")
        )
        assert (tuned["tricks"], plain["tricks"]) == (["compiled_update"], [])
        assert plain["text"].startswith("speed tricks: none")

    def test_the_listing_can_be_computed_as_it_is_written(self):
        graph = tfraw.graph(part="step", plain=True, dataset=digits(), **SMALL_CNN)
        assert re.search(r"Mul\(%\d+, %\d+:1\)", graph.text)  # the loss's second output
        assert re.search(
            r"MaxPool\(%\d+, ksize=.1,2,2,1., padding=SAME, strides=.1,2,2,1.", graph.text
        )
        assert re.search(r"Sum\(%\d+, #\[0,1,2\]", graph.text)
        shapes = {"output_kernel": [8, 10], "dense1_kernel": [196, 8]}
        shapes |= {each.name: each.shape for each in graph.operations}
        products = [each for each in graph.operations if each.type == "MatMul"]
        assert len(products) == 6
        for each in products:
            a, b = (
                shapes[name][:: -1 if f"transpose_{side}" in each.attributes else 1]
                for name, side in zip(each.inputs, "ab", strict=True)
            )
            assert (a[1], [a[0], b[1]]) == (b[0], each.shape)

    def test_an_earlier_graph_is_never_shown_for_a_later_one(self, mlp_run):
        tfraw.graph(stage="optimized", dataset=digits(), **SMALL_CNN)
        tfraw.record(dataset=digits(), **SMALL_CNN)
        assert "Conv2D" not in tfraw.graph(mlp_run, stage="optimized").text

    def test_the_optimizer_fuses_and_prunes(self):
        traced, optimized = (
            tfraw.graph(stage=stage, plain=True, dataset=digits(), **SMALL_CNN)
            for stage in ("traced", "optimized")
        )
        assert "Conv2D + BiasAdd" in optimized.text
        assert "MatMul + BiasAdd + Relu" in optimized.text
        shape_of = {each.name: each.shape for each in optimized.operations}
        relus = [each for each in optimized.operations if each.type == "Relu"]
        assert relus
        assert all(each.shape == shape_of[each.inputs[0]] for each in relus)
        assert len(optimized.operations) < len(traced.operations)

    @pytest.mark.parametrize(
        ("stage", "mark"), [("python", "ag__.converted_call"), ("hlo", "convolution(")]
    )
    def test_the_other_stages(self, stage, mark):
        assert mark in tfraw.graph(stage=stage, dataset=digits(), **SMALL_CNN).text

    def test_files(self, command, mlp_run, tmp_path, monkeypatch):
        command("graph", mlp_run, "--output=net.pb")
        assert (
            sum(
                node.op == "Relu"
                for node in tf.compat.v1.GraphDef.FromString(
                    (tmp_path / "net.pb").read_bytes()
                ).node
            )
            == 1
        )
        monkeypatch.setenv("PATH", "")
        assert "Graphviz is not installed" in command("graph", mlp_run, "--output=net.svg").err
        assert '"dense1_kernel" -> ' in (tmp_path / "net.dot").read_text()


class TestProfile:
    def test_overlapping_kernels_share_the_clock_and_nested_ones_take_it_over(self):
        spans = [
            ("a:Op", "one", 0, 4),
            ("b:Op", "two", 2, 10),
            ("c:Op", "two", 6, 7),
            ("Executor::Run", "one", 0, 10),
        ]
        shares = kernels.shares_of_the_clock([protos.Event(*span, None) for span in spans])
        assert shares == {("a:Op", None): 3, ("b:Op", None): 6, ("c:Op", None): 1}

    @pytest.mark.parametrize("mode", ["graph", "xla"])
    def test_kernels_are_traced_to_their_layers_and_the_run_is_unchanged(
        self, mlp_run, mode, monkeypatch
    ):
        monkeypatch.setattr(profile, "_SECONDS", 0.01)
        run = tfraw.open_run(mlp_run)
        found = tfraw.profile(run, mode=mode)
        assert found.tricks == ["many_steps", "compiled_update"][: 2 if mode == "graph" else 1]
        assert {("dense1", "forward"), ("dense1", "gradient")} <= {
            (k.layer, k.part) for k in found.kernels if k.gflops
        }
        assert [each.name for each in found.ways if each.step_ms] == [
            "eager",
            "graph",
            "xla",
            "plain",
        ]
        np.testing.assert_equal(
            {name: v.numpy() for name, v in run.network.variables.items()}, weights_of(mlp_run)
        )

    def test_a_fused_kernel_counts_for_the_layer_of_its_product(self, monkeypatch):
        monkeypatch.setattr(profile, "_SECONDS", 0.01)
        monkeypatch.setattr(profile, "_MODES", {})
        found = tfraw.profile(layers="conv8x3,relu,pool2,dense16,relu", dataset=digits())
        forward = {k.layer for k in found.kernels if k.gflops and k.part == "forward"}
        assert forward == {"conv1", "dense1", "output"}


@pytest.mark.parametrize("name", CATALOGUE)
def test_explain_shows_real_numbers_and_sources(command, name):
    entry, found = CATALOGUE[name], tfraw.explain(name)
    expected, backward = entry.run_reference(entry.example)
    assert_close(next(iter(found.outputs.values())), tf.nest.flatten(expected)[0])
    if entry.differentiable:
        tf.nest.map_structure(assert_close, found.gradients, backward(*found.upstream.values()))
    assert command("explain", name).out.count(f"def {name}(") == 2
    assert json.loads(command("explain", name, "--json").out)["forward_kernels"]


def test_bare_explain_lists_the_ops(command):
    assert list(json.loads(command("explain", "--json").out)) == [*CATALOGUE, "tape"]
    assert "did you mean 'conv2d'" in command("explain", "conv").err
