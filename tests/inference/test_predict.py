import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import tfraw
from tests.data.writing import write_images, write_table
from tests.fixtures import EXPECTS_DATA_NOTES, digits, mnist
from tfraw import TfrawError, ops
from tfraw.errors import TfrawWarning

pytestmark = EXPECTS_DATA_NOTES
IMAGES, LABELS = mnist().test.inputs[:40, :, :, 0], mnist().test.targets[:40]
SMALL = {"model": "mlp", "hidden": 8, "steps": 60, "mode": "graph", "learning_rate": 0.2}


def labels_of(run, *inputs, **options):
    return [each.label for each in tfraw.predict(run, *inputs, **options)]


def test_one_bad_file_loses_no_other_result(command, mlp_run, tmp_path):
    ImageOps.invert(Image.fromarray(IMAGES[0])).resize((200, 200)).save("seven.jpg")
    Image.new("L", (50, 50), 255).save("blank.png")
    (tmp_path / "bad.png").write_text("no")
    ran = command(
        "predict",
        mlp_run,
        "bad.png",
        "seven.jpg",
        "blank.png",
        "gone.png",
        "--json",
        "--sheet=seen.png",
    )
    bad, seven, blank, gone = json.loads(ran.out)
    assert (seven["input"], seven["label"]) == ("seven.jpg", "7")
    assert seven["probability"] > 0.5
    assert (blank["label"], blank["error"]) == (None, "blank")
    assert "bad.png is damaged" in bad["error"]
    assert "no file" in gone["error"]
    assert ran.status == 1
    with Image.open("seen.png") as sheet:
        assert sheet.width > 400
    assert "exists" in command("predict", mlp_run, "seven.jpg", "--sheet=seven.jpg").err


def test_a_kaggle_table_gives_a_submission(command, mlp_run, tmp_path):
    write_table(tmp_path / "test.csv", IMAGES.reshape(40, -1), [f"pixel{n}" for n in range(784)])
    assert command("predict", mlp_run, "test.csv", "--submission=out.csv").status == 0
    expected = tfraw.open_run(mlp_run).evaluator.logits(IMAGES[..., None]).argmax(1)
    assert (tmp_path / "out.csv").read_text().split() == [
        "ImageId,Label",
        *(f"{n},{label}" for n, label in enumerate(expected, 1)),
    ]
    assert (
        labels_of(mlp_run, IMAGES / 255)
        == labels_of(mlp_run, *IMAGES)
        == list(expected.astype(str))
    )


def test_other_images_get_exactly_their_training_preprocessing(tmp_path):
    colour = np.random.default_rng(0).integers(256, size=[20, 90, 70, 3], dtype=np.uint8)
    folder = write_images(tmp_path / "data", colour, ["cat", "dog"] * 10, "jpg")
    run = tfraw.open_run(tfraw.train(tmp_path / "run", dataset=folder, image_size=8, **SMALL))
    seen_in_training = np.concatenate(
        [run.evaluator.logits(split.inputs) for split in run.dataset().splits.values()]
    )
    expected = np.sort(ops.softmax(seen_in_training).numpy().max(1))
    np.testing.assert_allclose(
        sorted(each.probability for each in tfraw.predict(run, folder)), expected, rtol=1e-5
    )


def test_features_are_found_by_name_and_labels_stay_text_in_a_spreadsheet(tmp_path):
    rows = [(1000 + n % 2 * 50 + n / 9, n % 5, ("=1+1", "high")[n % 2]) for n in range(60)]
    run = tfraw.train(
        tmp_path / "run",
        dataset=write_table(tmp_path / "t.csv", rows, ["size", "age", "label"]),
        **SMALL,
    )
    (tmp_path / "t.csv").unlink()
    new = write_table(
        tmp_path / "new.csv", [(2, "p7", 1052), (3, "p8", 1001)], ["AGE", "PassengerId", "size"]
    )
    assert labels_of(run, new, submission=tmp_path / "out.csv") == ["high", "=1+1"]
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["PassengerId", "label"],
        ["p7", "high"],
        ["p8", "'=1+1"],
    ]
    assert (
        "lacks columns"
        in tfraw.predict(run, write_table(tmp_path / "few.csv", [(1, 2)], ["age", "colour"]))[
            0
        ].error
    )


def test_texts(command, tmp_path):
    rows = [
        (f"{'the ' * (n % 4)}film {n // 8} was {('good', 'bad')[n % 2]}", ("up", "down")[n % 2])
        for n in range(80)
    ]
    write_table(tmp_path / "reviews.csv", rows, ["text", "label"])
    command("--model=text_lstm", "--dataset=reviews.csv", "--steps=40", "--run_dir=run")
    shutil.move("run", "moved")
    (tmp_path / "one.txt").write_text("Quite GOOD")
    answers = json.loads(
        command("predict", "moved", "the film was bad", "one.txt", "", "reviews.csv", "--json").out
    )
    assert [each["label"] for each in answers[:2] + answers[3:]] == [
        "down",
        "up",
        *(label for _, label in rows),
    ]
    assert answers[2]["label"] in ("up", "down")


def test_evaluate_prepares_images_as_predict_does(mlp_run, tmp_path):
    folder = write_images(tmp_path, 255 - IMAGES, LABELS)
    right = [each.label == Path(each.input).parent.name for each in tfraw.predict(mlp_run, folder)]
    assert tfraw.evaluate(mlp_run, folder).accuracy == np.mean(right) > 0.8
    assert tfraw.evaluate(mlp_run, folder, as_is=True).accuracy < 0.5


def test_evaluating_on_other_data_matches_classes_by_name(mlp_run, tmp_path):
    chosen = np.isin(LABELS, [4, 7])
    scores = tfraw.evaluate(mlp_run, write_images(tmp_path, IMAGES[chosen], LABELS[chosen]))
    right = np.array(labels_of(mlp_run, IMAGES[chosen])) == LABELS[chosen].astype(str)
    assert (scores.split, scores.examples, scores.accuracy) == ("all", chosen.sum(), right.mean())
    assert [each.label for each in scores.classes if each.examples] == ["4", "7"]
    with pytest.raises(TfrawError, match="never learnt: cat"):
        tfraw.evaluate(mlp_run, write_images(tmp_path, IMAGES[:1], ["cat"]))


def test_one_example_at_a_time_gives_the_same_before_and_after_compiling(tmp_path):
    run = tfraw.train(tmp_path, layers="conv12x3,batch_norm,relu,pool2", dataset=digits(), steps=2)
    evaluator, inputs = tfraw.open_run(run).evaluator, digits().test.inputs[:120]
    singly = np.concatenate([evaluator.logits(example[None]) for example in inputs])
    np.testing.assert_allclose(singly, evaluator.logits(inputs), atol=1e-5)


def test_as_is_needs_other_data(mlp_run):
    with pytest.raises(TfrawError, match="`as_is` is for reading another `dataset`"):
        tfraw.evaluate(mlp_run, as_is=True)


def test_no_text_is_dropped_or_added(tmp_path):
    rows = [(f"the film number {n} was {('good', 'bad')[n % 2]}", n % 2) for n in range(20)]
    table = write_table(tmp_path / "t.csv", rows, ["text", "label"])
    run = tfraw.open_run(tfraw.train(tmp_path / "run", dataset=table, steps=1))
    (new := tmp_path / "new.csv").write_text("text\nit was good\n\nit was bad\n\n")
    with pytest.warns(TfrawWarning) as caught:
        assert len(labels_of(run, new)) == 3
    assert "passed over empty rows: 1" in str(caught[0].message)
    assert "no word that the model knows: 1" in str(caught[1].message)
    new.write_text("Kritik\nthe film was really good\nthe film was really bad\n")
    assert "head them 'text'" in tfraw.predict(run, new)[0].error


def test_a_submission_names_each_file_and_a_headerless_label_is_found(mlp_run, tmp_path):
    folder = write_images(tmp_path, IMAGES[:12], ["test"] * 12) / "test"
    expected = labels_of(mlp_run, IMAGES[:12])
    tfraw.predict(mlp_run, folder, submission=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == [
        f"{n},{y}" for n, y in enumerate(expected)
    ]
    table = write_table(tmp_path / "t.csv", np.c_[LABELS[:12], IMAGES[:12].reshape(12, -1)])
    assert labels_of(mlp_run, table) == expected
