"""A run of a released format opens, evaluates, exports and resumes in every later release.

The runs name their data as `data/...`, relative to the folder of their format.
"""

import json
import shutil

import pytest

import tfraw
from tests.fixtures import ROOT
from tfraw.runs.folder import RunFolder

RUNS = sorted(path.parent for path in ROOT.glob("tests/runs/*/*/config.json"))


def test_there_is_a_run_of_each_kind():
    kinds = {RunFolder(run).read_config().preprocessing.kind for run in RUNS}
    assert kinds == {"pictures", "features", "words", "characters"}


@pytest.mark.parametrize("original", RUNS, ids=lambda path: f"{path.parent.name} {path.name}")
def test_it_opens_evaluates_exports_and_resumes(original, tmp_path, monkeypatch):
    monkeypatch.chdir(original.parent)
    run = shutil.copytree(original, tmp_path / "run")
    result, history = json.loads((run / "result.json").read_text()), RunFolder(run).read_metrics()
    assert tfraw.evaluate(run).loss == pytest.approx(result["test_loss"], rel=1e-5)
    assert tfraw.export(run).largest_difference < 1e-5
    loss_on_train = tfraw.evaluate(run, split="train").loss

    longer = tfraw.train(run, resume=True, steps=3 * result["steps"])
    assert RunFolder(run).read_metrics()[: len(history)] == history
    assert longer.steps == 3 * result["steps"]
    assert tfraw.evaluate(run).loss == longer.test_loss
    assert tfraw.evaluate(run, split="train").loss < loss_on_train
