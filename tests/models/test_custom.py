import json

import pytest

NET = """
import tensorflow as tf
from pathlib import Path

Path(__file__).with_name("ran").touch()

class MyNet(tf.Module):
    def __init__(self, shape, outputs):
        self.kernel = tf.Variable(tf.random.normal([shape[0] * shape[1], outputs], stddev=0.01))
        EXTRA

    def __call__(self, x):
        logits = tf.reshape(x, [-1, 784]) @ self.kernel
        if tf.reduce_max(logits) > 1e9:  # a branch on a tensor needs AutoGraph
            logits = logits * 0
        return RESULT
"""
TRAIN = ("--model=net.py:MyNet", "--steps=60", "--max_examples=500", "--run_dir=run")


def write(folder, extra="", result="logits"):
    (folder / "net.py").write_text(NET.replace("EXTRA", extra).replace("RESULT", result))


def test_it_trains_and_its_file_runs_again_only_when_named(command, tmp_path):
    write(tmp_path)
    result = json.loads(command(*TRAIN, "--json").out)
    assert result["parameters"] == 7840
    assert result["test_accuracy"] > 0.6

    (tmp_path / "ran").unlink()
    for arguments in (["evaluate", "run"], ["--run_dir=run", "--resume", "--steps=70"]):
        assert "add --model=net.py:MyNet" in command(*arguments).err
    assert not (tmp_path / "ran").exists()

    scores = json.loads(command("evaluate", "run", "--model=net.py:MyNet", "--json").out)
    assert scores["loss"] == result["test_loss"]

    write(tmp_path, extra="self.added = tf.Variable(0.0, trainable=False)")
    assert "does not fit this model" in command("evaluate", "run", "--model=net.py:MyNet").err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extra": "self.spare = tf.Variable(1.0)"}, "no gradient reaches spare"),
        ({"extra": "1 / 0"}, "net.py, line 10: ZeroDivisionError"),
        ({"result": "logits[:, :3]"}, "returns shape (2, 3); expected outputs of shape (2, 10)"),
        ({"result": "logits @ logits"}, "net.py, line 16: ValueError"),
        ({"result": "tf.reshape(logits, [x.shape[0], -1])"}, "use tf.shape(x)[0]"),
        ({"result": "logits + tf.gather(logits, [99])"}, "InvalidArgumentError"),
        ({"result": "logits +"}, "SyntaxError"),
        ({"result": "logits, x"}, "MyNet returns a tuple; expected one tensor"),
        ({"result": "[logits, logits]"}, "MyNet returns a list; expected one tensor"),
        ({"result": "{'logits': logits}"}, "MyNet returns a dict; expected one tensor"),
        ({"result": "None"}, "MyNet returns a NoneType; expected one tensor"),
        ({"result": "[x for _ in [0] if x[0, 0, 0, 0] > 0]"}, "as a Python `bool`"),
        ({"extra": "raise ValueError('the `seed` is odd')"}, "the `seed` is odd"),
        ({"result": "tf.math.log(logits - 1, name='oops')"}, "oops (Log)"),
    ],
)
def test_a_mistake_in_it_is_named(command, tmp_path, changes, message):
    write(tmp_path, **changes)
    ran = command(*TRAIN)
    assert ran.status == 1
    assert message in ran.err


@pytest.mark.parametrize("mode", ["graph", "eager"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"result": "tf.nn.softmax(logits)"}, "returns a softmax"),
        ({"result": "tf.exp(logits) / tf.reduce_sum(tf.exp(logits), 1)[:, None]"}, "a softmax"),
        (
            {"extra": "self.head = [tf.keras.layers.Dense(10)]", "result": "self.head[0](logits)"},
            "a Keras layer (head = Dense)",
        ),
        (
            {"extra": "global b; b = tf.Variable(1.0, name='b')", "result": "b * logits"},
            "does not hold (b:0 ())",
        ),
        (
            {
                "extra": "import tfraw.layers as nn; self.drop = nn.Dropout(0.5)",
                "result": "self.drop(logits)",
            },
            "would stay off",
        ),
    ],
)
def test_what_would_learn_wrongly_is_refused(command, tmp_path, changes, message, mode):
    write(tmp_path, **changes)
    ran = command(*TRAIN, f"--mode={mode}")
    assert (ran.status, (tmp_path / "run").exists()) == (1, False)
    assert message in ran.err


def test_logits_that_start_with_a_sum_of_one_are_no_softmax(command, tmp_path):
    write(tmp_path, extra="self.kernel.assign(0 * self.kernel)", result="logits + 0.1")
    assert command(*TRAIN).status == 0


def test_eager_mode_never_traces_the_model(command, tmp_path):
    write(tmp_path, result="logits + 0 * x.numpy().max()")
    assert "with --mode=eager" in command(*TRAIN).err
    assert command(*TRAIN, "--mode=eager", "--steps=3").status == 0
    assert command("evaluate", "run", TRAIN[0]).status == 0
    assert "net.py, line 16" in command("summary", "run", TRAIN[0]).err


def test_a_misspelt_class_gets_the_right_one(command, tmp_path):
    write(tmp_path)
    assert "did you mean 'MyNet'" in command("--model=net.py:Mynet").err


ANNOTATED = """
from dataclasses import dataclass
from typing import TYPE_CHECKING

import tensorflow as tf

import tfraw
from tfraw import layers, ops

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tensorflow import Tensor


@dataclass(frozen=True)
class Sizes:
    hidden: int = 4
    unused: Sequence[int] = ()


def activation(x: Tensor) -> Tensor:
    return x if tf.reduce_max(x) > 1e9 else tf.tanh(x)


class Net(tf.Module):
    def __init__(self, input_shape: Sequence[int], classes: int) -> None:
        hidden, key = Sizes().hidden, ops.Key(0)
        first, last = layers.Dense(784, hidden, key), layers.Dense(hidden, classes, key)
        self.layers = layers.Sequential(ops.flatten, first, activation, last)

    def __call__(self, x: Tensor) -> Tensor:
        return self.layers(x)


if __name__ == "__main__":
    found = tfraw.compare({"steps": [1, 2]}, 1, jobs=1, model=Net, max_examples=100)
    print([variant.parameters for variant in found.variants], found.run_dir)
"""


def test_annotations_that_only_a_type_checker_imports_are_never_evaluated(command, tmp_path):
    (tmp_path / "typed.py").write_text(ANNOTATED)
    ran = command("--model=typed.py:Net", "--steps=2", "--max_examples=100", "--json")
    assert (ran.status, json.loads(ran.out)["parameters"]) == (0, 3190), ran.err


def test_an_op_that_fails_on_real_data_is_quoted(command, tmp_path):
    write(tmp_path, result="tf.gather(logits, tf.range(len(x)) * (len(x) // 100 + 1))")
    ran = command(*TRAIN)
    assert (ran.status, "Traceback" in ran.err) == (1, False)
    assert "is not in [0, " in ran.err


def test_the_key_is_none_in_evaluation_and_the_error_says_so(command, tmp_path):
    write(tmp_path, result="logits + 0 * key.fold(0).seed")
    (file := tmp_path / "net.py").write_text(
        file.read_text().replace("(self, x)", "(self, x, key)")
    )
    assert "in evaluation, where key is None" in command(*TRAIN).err
