"""TensorFlow reads a path as a glob pattern. No name of a run folder may show that."""

import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

import tfraw
from tests.fixtures import ROOT, assert_same_weights, digits
from tfraw.runs.checkpoints import Checkpoints

QUICK = {"model": "logistic", "mode": "graph", "validate_every": 5, "patience": 3}
NAMES = ["exp[2]", "ML [2027]/run", "~no such user", "100%s {0} é"]
if sys.platform == "linux":
    NAMES += ["exp?", "e*", "ex\\p2", "ram://exp2", os.fsdecode(b"caf\xe9")]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_any_name_works_and_touches_no_neighbour(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    neighbour = tfraw.train("exp2", dataset=digits(), steps=10, **QUICK)
    before = contents("exp2")
    tfraw.train(name, dataset=digits(), steps=5, **QUICK)
    run = tfraw.train(name, dataset=digits(), steps=10, resume=True)
    assert_same_weights(run, neighbour)
    assert tfraw.export(name).output == Path(name, "saved_model")
    assert contents("exp2") == before


def test_a_released_run_opens_under_such_a_name(tmp_path):
    original = ROOT / "tests/runs/format-1/mnist"
    assert_same_weights(shutil.copytree(original, tmp_path / "ML [2027]/run"), original)


def test_a_run_opens_while_its_checkpoints_are_being_replaced(mlp_run, tmp_path):
    runs = [tfraw.open_run(mlp_run) for _ in range(2)]
    writer, reader = (Checkpoints(tmp_path, run.model, run.evaluator.probe) for run in runs)
    writer.save(0)

    def replace_it_again_and_again():
        for step in range(1, 150):
            writer.save(step, keep_previous=False)

    (thread := threading.Thread(target=replace_it_again_and_again)).start()
    steps = []
    while thread.is_alive():
        steps.append(reader.restore_newest())
    assert steps == sorted(steps)
    assert len(set(steps)) > 5
