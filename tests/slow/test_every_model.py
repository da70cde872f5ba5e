"""Every command and every export works on every built-in model."""

import json

import pytest

from tests.data.writing import write_table
from tfraw import RECIPES
from tfraw.study import profile


@pytest.mark.parametrize("model", RECIPES)
def test_every_command(model, command, tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "_SECONDS", 0.01)
    rows = [(f"{'so ' * (n % 4)}{('good', 'bad')[n % 2]}", n % 2) for n in range(40)]
    (tmp_path / "book.txt").write_text("to be or not to be\n" * 40)
    data = {
        "words": [f"--dataset={write_table(tmp_path / 't.csv', rows, ['text', 'label'])}"],
        "characters": ["--dataset=book.txt", "--max_length=8"],
    }.get(RECIPES[model].reads, ["--max_examples=100"])

    def succeeds(*arguments):
        ran = command(*arguments, "--json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    result = succeeds(f"--model={model}", *data, "--steps=3", "--batch_size=8", "--run_dir=run")
    assert succeeds("evaluate", "run")["loss"] == result["test_loss"]
    assert (
        sum(row["parameters"] for row in succeeds("summary", "run")["rows"]) == result["parameters"]
    )
    assert succeeds("graph", "run", "--part=step", "--stage=optimized")["operations"]
    assert succeeds("gradcheck", "run")["passed"]
    assert "output" in succeeds("profile", "run")["layers"]
    assert (tmp_path / succeeds("report", "run")["report"]).stat().st_size < 3_000_000
    for format in ("saved_model", "tflite", "onnx", "npz"):
        assert succeeds("export", "run", f"--format={format}")["largest_difference"] < 1e-4
