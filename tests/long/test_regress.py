"""Regression, through every command, against closed forms in NumPy."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.ops.checking import assert_close, random
from tfraw import TfrawError
from tfraw.runs.folder import RunFolder
from tfraw.tasks import Regress

X = random(0).normal(size=[900, 3])
Y = 250_000 + 1000 * (X @ [3, -2, 0] + random(1).normal(size=900))
DATA = {"train": (X[:600], Y[:600]), "val": (X[600:750], Y[600:750]), "test": (X[750:], Y[750:])}
LINE = {"layers": "output", "mode": "graph", "optimizer": "sgd", "steps": 200, "batch_size": 600}


def values(run, x):
    return np.array([each.value for each in tfraw.predict(run, x)])


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    folder = tmp_path_factory.mktemp("line")
    arrays = {f"{n}_{split}": a for split in DATA for n, a in zip("xy", DATA[split], strict=True)}
    np.savez(folder / "data.npz", **arrays)
    return tfraw.train(folder / "run", task="regress", dataset=folder / "data.npz", **LINE)


def test_a_line_finds_the_least_squares_fit_and_its_figures_are_in_the_labels_units(line):
    ones = np.column_stack([X, np.ones(900)])
    expected = ones[750:] @ np.linalg.lstsq(ones[:600], Y[:600])[0]
    np.testing.assert_allclose(values(line, X[750:]), expected, atol=0.5)
    rmse = np.sqrt(np.mean((expected - Y[750:]) ** 2))
    baseline = np.sqrt(np.mean((Y[:600].mean() - Y[750:]) ** 2))
    figures = [rmse, baseline, 1 - rmse**2 / Y[750:].var()]
    assert_close([line.test_rmse, line.baseline_rmse, line.test_r2], figures, 1e-4)
    assert (line.task, line.test_accuracy) == ("regress", None)
    scores = tfraw.evaluate(line)
    assert (scores.rmse, scores.r2, scores.classes) == (line.test_rmse, line.test_r2, [])
    last = RunFolder(line).read_metrics()[-1]
    assert last.train_rmse == pytest.approx(tfraw.evaluate(line, split="train").rmse, rel=1e-3)


def test_every_command(line, command, tmp_path):
    assert command("evaluate", line.run_dir).out.endswith(f"test rmse {line.test_rmse:#.4g}\n")
    (tmp_path / "new.csv").write_text("a,b,c\n1,0,0\n")
    answer = command("predict", line.run_dir, "new.csv").out.split("\t")[1]
    assert float(answer) == pytest.approx(253_000, abs=200)
    assert command("gradcheck", line.run_dir).status == 0
    assert "largest errors" in tfraw.report(line).read_text(encoding="utf-8")
    written = tfraw.export(line, output=tmp_path / "model")
    loaded = tf.saved_model.load(written.output)
    served = loaded.serve(np.float32(X[:4]))["values"]
    assert_close(served[:, 0], values(line, X[:4]))
    assert json.loads(written.description.read_text())["output"] == "values"


def test_patience_and_ranking_prefer_the_lower_error(tmp_path):
    settings = {**LINE, "task": "regress", "dataset": DATA, "validate_every": 5, "patience": 2}
    comparison = tfraw.compare({"learning_rate": [1e-4, 0.1]}, 1, tmp_path, **settings)
    best, worst = comparison.variants
    assert best.name == "learning_rate=0.1"
    assert best.validation_rmse.mean < worst.validation_rmse.mean / 2
    errors = [row.validation_rmse for row in RunFolder(best.runs[0]).read_metrics()]
    assert best.validation_rmse.mean == min(errors) < errors[-1]


def test_several_values_at_once(tmp_path):
    y = np.column_stack([X[:, 0], 100 * X[:, 1]])
    run = tfraw.train(tmp_path, task="regress", dataset=(X, y), **LINE)
    np.testing.assert_allclose(values(run, X[:5]), y[:5], rtol=0.01, atol=0.01)


def test_a_task_of_your_own_brings_its_loss(tmp_path):
    class NinthDecile(Regress):
        def loss(self, outputs, targets):
            return tf.maximum(0.9 * (targets - outputs), 0.1 * (outputs - targets))[:, 0]

    result = tfraw.train(tmp_path, task=NinthDecile, dataset=DATA, **{**LINE, "steps": 600})
    run = tfraw.open_run(result, task=NinthDecile)
    assert np.mean(Y[:600] < values(run, X[:600])) == pytest.approx(0.9, abs=0.02)
    assert tfraw.evaluate(run, DATA).loss == result.test_loss
    with pytest.raises(TfrawError, match="task is NinthDecile, not Regress"):
        tfraw.open_run(result, task=Regress)


class Averaged(Regress):
    def loss(self, outputs, targets):
        return tf.reduce_mean(tf.abs(outputs - targets))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": Averaged}, "one for each target"),
        ({"task": "regression"}, "did you mean 'regress'"),
        ({"dataset": (X, ["a", "b", "c"] * 300)}, "needs numbers"),
        ({"dataset": (X, np.full(900, 0.1))}, "must vary"),
        ({"dataset": (X, np.where(np.arange(900) == 4, np.nan, Y))}, "label 5 is missing"),
        ({"label_smoothing": 0.1}, "is for classes"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, message):
    with pytest.raises(TfrawError, match=message):
        tfraw.train(tmp_path, **{"task": "regress", "dataset": DATA, **LINE, **changes})
