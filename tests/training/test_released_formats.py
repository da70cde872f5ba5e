"""A run folder of a released format opens, evaluates and resumes in every later release."""

import json
import shutil

import pytest

import tfraw
from tests.fixtures import ROOT
from tfraw.runs.folder import RunFolder


@pytest.mark.parametrize(
    "original", sorted((ROOT / "tests" / "runs").iterdir()), ids=lambda path: path.name
)
def test_it_opens_evaluates_and_resumes(original, tmp_path):
    run = shutil.copytree(original, tmp_path / "run")
    result, history = json.loads((run / "result.json").read_text()), RunFolder(run).read_metrics()
    assert tfraw.evaluate(run).loss == pytest.approx(result["test_loss"], rel=1e-5)

    longer = tfraw.train(run, resume=True, steps=2 * result["steps"])
    assert RunFolder(run).read_metrics()[: len(history)] == history
    assert longer.steps == 2 * result["steps"]
    assert longer.test_loss < result["test_loss"]
