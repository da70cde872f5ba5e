"""Edit the definition of an op or an optimizer, and the default run follows `--plain`."""

import contextlib
import inspect
import re
import textwrap
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tests.fixtures import digits
from tfraw import devices, ops, optimizers, tuned
from tfraw.config.overrides import fastest_mode, resolve
from tfraw.errors import TfrawWarning
from tfraw.ops import randomness, recurrent
from tfraw.optimizers import rules
from tfraw.training.building import build_network
from tfraw.training.runner import StepRunner
from tfraw.tuned import dropout, fourier, products, updates

CONV, NORM, LSTM = "conv2x3:stride=4", "conv2x3:stride=4,batch_norm,tanh", "pool7,lstm3"
WIDE = "pool4,dense16,tanh"  # a kernel of 49 x 16, which Muon orthogonalises
PRINT = "tf.print(end=''); "
# The trick, whether it has to step aside, the layers and optimizer, and the edit.
EDITS = [
    ("compiled_update", False, CONV, "adam", optimizers.Adam.update, "assign_sub", "assign_add"),
    ("compiled_update", False, CONV, "sgd", optimizers.SGD.update, "sub(rate", "sub(9 * rate"),
    ("compiled_update", False, CONV, "rmsprop", optimizers.RMSprop.update, "tf.sqrt", "tf.exp"),
    ("compiled_update", False, CONV, "adamw", optimizers.AdamW.update, "self.weight_decay", "9"),
    ("compiled_update", False, WIDE, "muon", optimizers.Muon.update, "0.2 *", "2 *"),
    ("compiled_update", True, CONV, "adam", optimizers.Adam.update, "t = tf", f"{PRINT}t = 9 + tf"),
    ("compiled_update", True, CONV, "sgd", optimizers.SGD.update, "sub(rate", "sub(SQRTM * rate"),
    ("gram_steps", True, WIDE, "muon", rules.newton_schulz, "c * gram @ gram", "c * gram"),
    ("fused_mask", False, f"{CONV},dropout0.5", "sgd", randomness.mask, " / (1 - rate)", ""),
    ("fused_batch_norm", True, NORM, "sgd", ops.batch_norm, "total / count", "0.5 * total / count"),
    ("fused_batch_norm", True, NORM, "sgd", ops.normalize, "variance + epsilon", "variance + 1e-6"),
    ("gradients_in_turn", True, WIDE, "sgd", ops.dense, "matmul(x", "matmul(-x"),
    ("gradients_in_turn", True, WIDE, "sgd", ops.dense, "cast(bias,", "cast(0 * bias,"),
    ("fourier_gradients", True, "pool7,conv2x3", "sgd", ops.conv2d, "kernel),", "kernel[::-1]),"),
    ("recurrent_loops", True, LSTM, "sgd", recurrent.unroll, "+ state[0] @", "- 5 * state[0] @"),
    ("recurrent_loops", False, LSTM, "sgd", ops.lstm, "cell=state[1]", "cell=state[0]"),
    ("recurrent_loops", False, LSTM, "sgd", ops.lstm_cell, "forget_gate * cell", "-cell"),
    ("recurrent_loops", True, LSTM, "sgd", ops.lstm_cell, "hidden = ", f"{PRINT}hidden = 2 * "),
]  # fmt: skip
SQRTM = "tf.linalg.sqrtm(81 * (1 + 0 * rate) * tf.eye(2))[0, 0]"  # XLA has no kernel for it


@pytest.fixture(autouse=True)
def _every_trick_pays(monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    monkeypatch.setattr(dropout, "_LARGE", 1)
    monkeypatch.setattr(updates, "_LARGE", 1)
    monkeypatch.setattr(products, "_LARGE", 49 * 16)
    monkeypatch.setattr(fourier, "pays", lambda *_: True)


def edit(monkeypatch, function, old, new):
    """As if its file had been changed before it was imported."""
    function = inspect.unwrap(function)
    source = textwrap.dedent(inspect.getsource(function)).removeprefix("@op\n")
    source = re.sub(r'(?s)""".*?"""', "", source)
    assert old in source
    source = source.replace(old, new.replace("SQRTM", SQRTM), 1)
    # In a class, so that super() works.
    exec(f"class Edited:\n{textwrap.indent(source, ' ')}", function.__globals__, names := {})
    monkeypatch.setattr(function, "__code__", vars(names["Edited"])[function.__name__].__code__)


def trained(**given):
    """The change of the weights over three steps, and the tricks in the graph that took them."""
    settings = resolve(**given, batch_size=8, learning_rate=0.01)
    settings = replace(settings, mode=fastest_mode(settings))
    runner = StepRunner(build_network(settings, digits().preprocessing))
    before = np.concatenate([np.ravel(variable) for variable in runner.variables])
    runner.run(batches := runner.batches(digits().train), 3)
    change = np.concatenate([np.ravel(variable) for variable in runner.variables]) - before
    traced = runner.compiled.get_concrete_function(*runner.arguments(batches.take(0), False))
    return change, str(traced.graph.as_graph_def())


def differ(a, b):
    return np.abs(a - b).max() > 1e-3 * np.abs(b).max()


@pytest.mark.parametrize(
    ("trick", "steps_aside", "layers", "rule", "function", "old", "new"), EDITS
)
def test_the_default_run_follows_an_edit(
    monkeypatch, trick, steps_aside, layers, rule, function, old, new
):
    unedited, _ = trained(layers=layers, optimizer=rule, plain=True)
    edit(monkeypatch, function, old, new)
    plain, _ = trained(layers=layers, optimizer=rule, plain=True)
    warns = pytest.warns(TfrawWarning, match=f"{trick} steps aside")
    with warns if steps_aside else contextlib.nullcontext():
        default, graph = trained(layers=layers, optimizer=rule)
    assert differ(plain, unedited)
    assert not differ(default, plain)
    assert steps_aside or f"/{trick}/" in graph


def test_every_form_is_tried():
    # These run the definition itself, on other operands.
    others = {"many_steps", "doubled_image", "float32_kernels"}
    assert {trick for trick, *_ in EDITS} == set(tuned.TRICKS) - others


def test_a_form_steps_aside_for_a_new_parameter():
    def dense(x, kernel, bias, gain=2.0):
        return gain * (x @ kernel + bias)

    edited, kernel = ops.declaration.op(dense), tf.ones([49, 16])
    with tuned.using(tuned.choose()), pytest.warns(TfrawWarning, match="parameters have changed"):
        y = tf.function(lambda: edited(tf.ones([2, 49]), kernel, kernel[0]), autograph=False)()
    assert np.all(y == 100)
