"""A run of a custom task is open to every command, once its class is named."""

import json
import runpy

import numpy as np
import pytest

import tfraw
from tests.fixtures import EXPECTS_DATA_NOTES
from tfraw import TfrawError

pytestmark = EXPECTS_DATA_NOTES
SOURCE = """
import tensorflow as tf
from tfraw.tasks import Regress

class Absolute(Regress):
    def loss(self, outputs, targets):
        return tf.abs(outputs - targets)[:, 0]

class Other(Regress):
    pass
"""
TASK = "--task=task.py:Absolute"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.py").write_text(SOURCE)
    x = np.random.default_rng(0).normal(size=[100, 2])
    np.savetxt("data.csv", np.c_[x, x.sum(1)], delimiter=",", header="a,b,label", comments="")


def test_the_command_line_trains_resumes_and_uses_it(command):
    flags = ("--layers=dense4", "--dataset=data.csv", "--steps=5", "--mode=graph", "--run_dir=run")
    assert TASK in command(*flags, TASK).err  # in the hint for a report
    assert f"add {TASK}" in command("--run_dir=run", "--resume", "--steps=9").err
    result = json.loads(command("--run_dir=run", "--resume", "--steps=9", TASK, "--json").out)
    assert result["steps"] == 9

    assert f"add {TASK}" in command("evaluate", "run").err
    assert "Absolute" in command("evaluate", "run", "--task=task.py:Other").err
    scores = json.loads(command("evaluate", "run", TASK, "--json").out)
    assert scores["loss"] == result["test_loss"]
    for words in ("predict data.csv", "summary", "graph", "gradcheck", "report", "export"):
        name, *rest = words.split()
        ran = command(name, "run", *rest, TASK)
        assert ran.status == 0, ran.err


def test_a_result_remembers_the_class_and_a_folder_asks_for_it(command):
    task = runpy.run_path("task.py")["Absolute"]
    result = tfraw.train("run", layers="dense4", dataset="data.csv", task=task, steps=5)
    run = tfraw.open_run(result)
    test = run.dataset().test
    absolute_error = np.abs(run.evaluator.logits(test.inputs) - test.targets).mean()
    assert tfraw.evaluate(result).loss == pytest.approx(absolute_error)
    assert tfraw.evaluate("run", task=task).loss == result.test_loss
    with pytest.raises(TfrawError, match=r"task=FILE\.py:Absolute"):
        tfraw.evaluate("run")
    assert json.loads(command("evaluate", "run", TASK, "--json").out)["loss"] == result.test_loss
