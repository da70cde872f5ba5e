"""A run of a released format opens, evaluates, exports and resumes in every later release.

The runs name their data as `data/...`, relative to the folder of their format.
"""

import json
import runpy
import shutil

import pytest

import tfraw
from tests.fixtures import EXPECTS_DATA_NOTES, ROOT
from tfraw.runs.folder import RunFolder
from tfraw.tasks import TASKS

pytestmark = EXPECTS_DATA_NOTES
RUNS = sorted(path.parent for path in ROOT.glob("tests/runs/*/*/config.json"))


@pytest.mark.parametrize(("version", "more"), [(1, set()), (2, {"sequences"})])
def test_there_is_a_run_of_each_kind(version, more):
    runs = [run for run in RUNS if run.parent.name == f"format-{version}"]
    assert {json.loads((run / "config.json").read_text())["format_version"] for run in runs} == {
        version
    }
    data = [RunFolder(run).read_config().preprocessing for run in runs]
    assert {each.kind for each in data} == {"pictures", "features", "words", "characters"} | more
    assert version == 1 or {each.task.name for each in data} == set(TASKS)


@pytest.mark.parametrize("original", RUNS, ids=lambda path: f"{path.parent.name} {path.name}")
def test_it_opens_evaluates_exports_and_resumes(original, tmp_path, monkeypatch):
    monkeypatch.chdir(original.parent)
    run = shutil.copytree(original, tmp_path / "run")
    custom, optimizer = {}, None
    if original.name == "custom":
        code = runpy.run_path("data/custom.py")
        custom, optimizer = {"model": code["Net"], "task": code["AbsoluteError"]}, code["Adagrad"]
    result, history = json.loads((run / "result.json").read_text()), RunFolder(run).read_metrics()
    opened = tfraw.open_run(run, **custom)
    rounding = {"float32": 1e-5, "bfloat16": 0.02}[opened.settings.precision]
    assert tfraw.evaluate(opened).loss == pytest.approx(result["test_loss"], rel=rounding)
    size = max([1, *getattr(opened.task, "mean", ())])  # of a prediction
    assert tfraw.export(opened).largest_difference < 1e-5 * size
    loss_on_train = tfraw.evaluate(opened, split="train").loss

    longer = tfraw.train(run, resume=True, steps=3 * result["steps"], **custom, optimizer=optimizer)
    assert RunFolder(run).read_metrics()[: len(history)] == history
    assert longer.steps == 3 * result["steps"]
    opened = tfraw.open_run(longer)
    assert tfraw.evaluate(opened).loss == longer.test_loss
    assert tfraw.evaluate(opened, split="train").loss < loss_on_train
    if original.name == "gpt":  # Muon goes on by its old rule, to the loss that 0.3.0 reaches
        assert longer.test_loss == pytest.approx(2.258118, rel=1e-3)
