import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tfraw
from tfraw import TfrawError

pytestmark = pytest.mark.filterwarnings("ignore::tfraw.errors.TfrawWarning")
X, N = np.random.default_rng(0).normal(size=[120, 4]), np.arange(120)
NEW = {"dataset": (5 + 3 * X, np.array(["a", "b", "c"])[N % 3]), "mode": "graph"}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    layers = "dense8,batch_norm,relu,dense8,relu"
    folder = tmp_path_factory.mktemp("old")
    return tfraw.train(folder, dataset=(X, N % 3), layers=layers, steps=9, mode="graph").run_dir


def weights(run):
    return {name: v.numpy() for name, v in tfraw.open_run(run).network.variables.items()}


def changed(old, new, by=0.0):
    before, after = weights(old), weights(new)
    return {n.split("/")[0] for n in before if np.abs(before[n] - after[n]).max() > by}


@pytest.mark.parametrize(("dataset", "fresh"), [((X, N % 3), set()), (NEW["dataset"], {"output"})])
def test_only_other_classes_get_a_fresh_output_layer(old, tmp_path, dataset, fresh):
    settings = {"steps": 1, "learning_rate": 1e-9, "freeze": "batch_norm1", "mode": "graph"}
    tfraw.train(tmp_path, init_from=old, dataset=dataset, **settings)
    assert changed(old, tmp_path, by=1e-6) == fresh
    assert tfraw.open_run(tmp_path).preprocessing.mean == tfraw.open_run(old).preprocessing.mean


def test_frozen_layers_hold_still_and_the_new_run_stands_alone(old, tmp_path):
    copy = shutil.copytree(old, tmp_path / "copy")
    files = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    settings = {"freeze": "dense1,batch_norm1", "optimizer": "adamw", "weight_decay": 0.1}
    tfraw.train(tmp_path / "new", init_from=copy, steps=3, **settings, **NEW)
    assert files == {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    shutil.rmtree(copy)
    assert tfraw.train(tmp_path / "new", resume=True, steps=6, **NEW).steps == 6
    assert changed(old, tmp_path / "new") == {"dense2", "output"}


def test_a_table_keeps_its_encoding_for_another_label(tmp_path):
    rows = pd.DataFrame({"size": X[:, 0], "kind": np.array(["p", "q"])[N % 2], "label": N % 3})
    old = tfraw.train(tmp_path / "old", dataset=rows, steps=2, mode="graph")
    rows = rows.drop(columns="label").assign(price=X[:, 1])[["price", "kind", "size"]]
    settings = {"label_column": "price", "task": "regress", "steps": 2, "mode": "graph"}
    new = tfraw.train(tmp_path / "new", init_from=old.run_dir, dataset=rows, **settings)
    assert tfraw.open_run(new).preprocessing.features == tfraw.open_run(old).preprocessing.features
    assert tfraw.evaluate(new, dataset=rows, split="test").rmse == new.test_rmse


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": "dense4"}, "drop `layers`"),
        ({"freeze": "conv1"}, "there are dense1, batch_norm1, dense2"),
        ({"freeze": "dense1,dense2,batch_norm1,output"}, "nothing to train"),
        ({"freeze": "output"}, "starts afresh"),
    ],
)
def test_what_cannot_be_done_is_refused(old, tmp_path, settings, message):
    with pytest.raises(TfrawError, match=message):
        tfraw.train(tmp_path, init_from=old, steps=1, **settings, **NEW)


def test_drawn_digits_are_read_as_predict_reads_them(mlp_run, tmp_path):
    test = tfraw.load_dataset().test
    for number, (image, digit) in enumerate(zip(test.inputs[:100], test.targets, strict=False)):
        (folder := tmp_path / "drawn" / str(digit)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 - image[..., 0]).resize((90, 90)).save(folder / f"{number}.png")
    settings = {"dataset": tmp_path / "drawn", "steps": 1, "learning_rate": 1e-9}
    new = tfraw.train(tmp_path / "new", init_from=mlp_run, **settings)
    before = tfraw.evaluate(mlp_run, dataset=tmp_path / "drawn", split="test")
    assert new.test_loss == tfraw.evaluate(new).loss == pytest.approx(before.loss, rel=1e-4)


def test_text_that_the_old_vocabulary_cannot_spell_is_refused(tmp_path):
    for name, text in (("old", "abc de "), ("near", "abc de abc de é "), ("far", "xyz de ")):
        (tmp_path / f"{name}.txt").write_text(text * 99, encoding="utf-8")
    settings = {"model": "gpt", "hidden": 8, "max_length": 8, "steps": 1, "mode": "eager"}
    old = tfraw.train(tmp_path / "run", dataset=tmp_path / "old.txt", **settings).run_dir
    near = tfraw.prepare(init_from=old, dataset=tmp_path / "near.txt")
    assert "6.2% of the characters" in near.dataset.notes[-1]
    with pytest.raises(TfrawError, match=r"42\.\d% of the characters are not in"):
        tfraw.prepare(init_from=old, dataset=tmp_path / "far.txt")
    with pytest.warns(tfraw.errors.TfrawWarning, match="never saw 'é'"):
        tfraw.generate(old, "aé", length=1)


@pytest.mark.parametrize("rows", [slice(100), slice(None, None, -1)])
def test_examples_that_the_old_run_trained_on_are_never_held_out(old, rows):
    with pytest.raises(TfrawError, match=r"trained on \d+ of the 1\d test examples"):
        tfraw.prepare(init_from=old, dataset=(X[rows], N[rows] % 3))


def test_nor_are_those_of_the_run_before_it(old, tmp_path):
    tfraw.train(tmp_path, init_from=old, dataset=(5 + 3 * X, N % 3), steps=1, mode="graph")
    with pytest.raises(TfrawError, match="too good"):
        tfraw.prepare(init_from=tmp_path, dataset=(X[:100], N[:100] % 3))
    (tmp_path / "trained_on.u64").unlink()
    notes = tfraw.prepare(init_from=tmp_path, dataset=(X[:100], N[:100] % 3)).dataset.notes
    assert "no record of its examples" in notes[-1]


def test_nor_is_a_passage_of_its_text_in_other_windows(tmp_path):
    text = "".join(np.random.default_rng(0).choice(list("abcde "), 4000))
    for name, part in (("old", text[:2000]), ("excerpt", text[303:1503]), ("new", text[2000:])):
        (tmp_path / f"{name}.txt").write_text(part)
    settings = {"model": "gpt", "hidden": 8, "max_length": 8, "steps": 1, "mode": "eager"}
    old = tfraw.train(tmp_path / "run", dataset=tmp_path / "old.txt", **settings)
    with pytest.raises(TfrawError, match="too good"):
        tfraw.prepare(init_from=old, dataset=tmp_path / "excerpt.txt")
    notes = tfraw.prepare(init_from=old, dataset=tmp_path / "new.txt").dataset.notes
    assert notes == ("fine-tuning, with the same output layer",)


def test_a_regression_keeps_its_output_layer_and_never_learns_one_of_its_inputs(tmp_path):
    rows = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "target": X[:, 2]})
    settings = {"steps": 1, "learning_rate": 1e-9, "mode": "eager"}
    old = tfraw.train(tmp_path / "old", dataset=rows[:60], **settings)
    new = tfraw.train(tmp_path / "new", init_from=old, dataset=rows[60:], **settings)
    before, after = (tfraw.predict(run, rows[:1])[0].value for run in (old, new))
    assert after == pytest.approx(before, rel=1e-4)
    with pytest.raises(TfrawError, match="'b' is one of the network's inputs"):
        tfraw.prepare(init_from=old, dataset=rows[60:], label_column="b")


def test_only_a_kept_output_layer_lowers_the_recipes_rate(tmp_path):
    old = tfraw.train(tmp_path, dataset=(X, N % 3), model="table", steps=2, mode="graph")
    same, other = (-X, N % 3), NEW["dataset"]
    choices = [{"dataset": same}, {"dataset": other}, {"dataset": same, "learning_rate": 0.1}]
    rates = [tfraw.prepare(init_from=old, **each).settings.learning_rate for each in choices]
    assert rates == [1e-3, 5e-3, 0.1]
