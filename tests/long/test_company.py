"""Alone, in any company, in any order and by any route, an example gets one answer."""

import atexit
import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import tfraw
from tests.fixtures import EXPECTS_DATA_NOTES, mnist
from tests.ops.checking import random

pytestmark = EXPECTS_DATA_NOTES
N = 40
LABELS = np.arange(N) % 2
DIGITS = mnist().test.inputs[:N, :, :, 0]
DARK_CLASS = np.uint16(random(0).integers(200, size=[N, 8, 8]) * (1 + 300 * LABELS[:, None, None]))
PEOPLE = pd.DataFrame(
    {
        "port": [("north", "South", None, f"far {n // 20}")[n % 4] for n in range(N)],
        "age": np.where(np.arange(N) % 5, random(0).normal(40, 9, N), np.nan),
    }
)
INPUTS = {
    "bytes": DIGITS,
    "signed": np.float32(DIGITS / 127.5 - 1),
    "deep, with a dark class": DARK_CLASS,
    "to 16": random(0).integers(17, size=[N, 8, 8]) * LABELS[:, None, None] * 1.0,
    "features": random(0).normal(size=[N, 3]) * [1e-5, 1, 1e4],
    "sequences": random(0).normal(50, 9, size=[N, 6, 2]),
    "texts": np.array(
        [f"{'so ' * (n % 5)}{('good', 'bad')[n % 2]} soup today, {n}" for n in range(N)]
    ),
    "table": PEOPLE,
}
IN_FILES = {**INPUTS, "signed": DIGITS, "to 16": np.uint8(INPUTS["to 16"])}


@functools.cache
def trained(kind):
    """A run that was tested on all of the inputs, and the chance of class 1 that each got there."""
    folder, pair = tempfile.TemporaryDirectory(), (INPUTS[kind], LABELS)
    atexit.register(folder.cleanup)
    dataset = tfraw.load_dataset(dict.fromkeys(("train", "val", "test"), pair))
    layers = "embedding4,global_pool" if kind == "texts" else "dense4,tanh"
    run = tfraw.open_run(
        tfraw.train(folder.name, layers=layers, dataset=dataset, steps=3, mode="graph")
    )
    chances = tf.nn.softmax(run.evaluator.logits(dataset.test.inputs)).numpy()[:, 1]
    loss = -np.mean(np.log(np.where(LABELS, chances, 1 - chances)))
    assert tfraw.evaluate(run, pair).loss == pytest.approx(loss, rel=1e-4)
    return run, chances, dataset, folder


def as_files(kind, rows, folder):
    paths = [folder / f"{n}.{'txt' if kind == 'texts' else 'png'}" for n in range(len(rows))]
    for row, path in zip(rows, paths, strict=True):
        if kind == "texts":
            path.write_text(INPUTS[kind][row])
        else:
            Image.fromarray(IN_FILES[kind][row]).save(path)
    return paths


def as_table(kind, rows, folder):
    inputs = INPUTS[kind]
    frame = (
        inputs.iloc[rows] if kind == "table" else pd.DataFrame(inputs[rows].reshape(len(rows), -1))
    )
    names = {"table": True, "texts": ["text"]}.get(kind, [f"p{n}" for n in range(frame.shape[1])])
    frame.assign(id=rows).to_csv(
        folder / "t.csv", index=False, header=names is True or [*names, "id"]
    )
    return folder / "t.csv"


def as_array(kind, rows, _):
    return PEOPLE.to_numpy()[rows] if kind == "table" else INPUTS[kind][rows]


CASES = [(kind, route) for kind in INPUTS for route in (as_array, as_table)]
CASES += [
    (kind, as_files) for kind in ("bytes", "signed", "deep, with a dark class", "to 16", "texts")
]


@pytest.mark.parametrize(("kind", "route"), CASES)
@settings(max_examples=6)
@given(rows=st.lists(st.integers(0, N - 1), min_size=1, max_size=4))
def test_predict_answers_as_evaluate_does(kind, route, rows):
    run, chances, *_ = trained(kind)
    with tempfile.TemporaryDirectory() as folder:
        as_is = run.preprocessing.kind == "pictures"
        predictions = tfraw.predict(run, route(kind, rows, Path(folder)), as_is=as_is)
    assert [each.error for each in predictions] == [None] * len(rows)
    np.testing.assert_allclose([p.guesses["1"] for p in predictions], chances[rows], atol=1e-5)


@pytest.mark.parametrize("kind", ["bytes", "signed", "deep, with a dark class", "sequences"])
def test_an_export_takes_the_values_as_the_user_has_them(kind):
    run, chances, *_ = trained(kind)
    model, data = tf.saved_model.load(tfraw.export(run).output), run.preprocessing
    for rows in ([0], [5, 2, 0]):
        x = INPUTS[kind][rows].reshape(-1, *data.shape).astype(data.dtype)
        np.testing.assert_allclose(model.serve(x)["probabilities"][:, 1], chances[rows], atol=1e-5)


def test_the_description_of_an_export_is_enough_to_encode_a_table():
    run, chances, *_ = trained("table")
    written = tfraw.export(run)
    port, age = pd.read_json(written.description, typ="series")["features"]
    ports = PEOPLE.port.fillna("").str.lower()
    one_hot = [*(ports == word for word in port["categories"]), ~ports.isin(port["categories"])]
    x = np.column_stack([*one_hot, PEOPLE.age.fillna(age["fill"]), PEOPLE.age.isna()])
    model = tf.saved_model.load(written.output)
    np.testing.assert_allclose(
        model.serve(np.float32(x))["probabilities"][:, 1], chances, atol=1e-5
    )


def test_values_far_outside_the_runs_range_are_refused():
    (prediction,) = tfraw.predict(trained("signed")[0], np.float32(DIGITS[:1]))
    assert "this model's run from -1 to 1" in prediction.error
