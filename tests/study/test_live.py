"""The live page's server, and its arithmetic against the real ops."""

import base64
import io
import re
import socket

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfraw
from tests.ops.checking import random
from tfraw.study.live.server import app_of
from tfraw.study.live.viewer import Question, Viewer
from tfraw.study.reports import figures

LAYERS = (
    "conv4x3:same:stride=2:bias=0.1,tanh,residual(conv4x2:same:dilation=2),avg_pool3:same:stride=2,"
    "conv3x2,pool2:same,dense6:bias=0.2,tanh"
)


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    run = tfraw.train(tmp_path_factory.mktemp("run"), layers=LAYERS, max_examples=200, steps=3)
    return Viewer(tfraw.open_run(run))


def as_file(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_the_answer_is_predict_s(viewer, tmp_path):
    drawing = np.kron(255 - viewer.examples.inputs[0, ..., 0], np.ones([5, 5], np.uint8))
    (tmp_path / "a.png").write_bytes(as_file(drawing))
    found = viewer.flow(Question(image=base64.b64encode(as_file(drawing)).decode()))
    (expected,) = tfraw.predict(viewer.run, tmp_path / "a.png")
    assert dict(found["walkthrough"].probabilities[:3]) == expected.guesses


def test_every_opened_number_is_the_op_s_own(viewer):
    x = random(0).integers(0, 256, [28, 28, 1]).astype(np.uint8)
    recorded = tfraw.record(viewer.run, x[None])
    assert len(viewer.arithmetic.kernels) == 7
    for name in viewer.arithmetic.kernels:
        output = recorded[name].output[0]
        last = np.subtract(output.shape, 1)
        for index in (0 * last, last, *random(1).integers(output.shape, size=[4, output.ndim])):
            working = viewer.arithmetic.of(np.stack([x, x]), name, tuple(index))
            assert working.result == pytest.approx(output[tuple(index)], abs=1e-5)
    opened = viewer.open(Question(row=0, op="softmax", index=(3,)))["working"]
    logits = viewer.run.evaluator.logits(viewer.examples.inputs[:1])
    assert opened.result == pytest.approx(tf.nn.softmax(logits)[0, 3].numpy(), rel=1e-5)


@pytest.mark.parametrize("index", [(0, 0, 0), (3, 2, 1), (5, 5, 2)])
def test_the_receptive_field_is_where_the_gradient_reaches(viewer, index):
    model, x = viewer.run.model, tf.random.stateless_uniform([1, 28, 28, 1], [0, 0])
    with tf.GradientTape() as tape:
        tape.watch(y := x)
        for name in model.names[: model.names.index("conv3") + 1]:
            y = getattr(model, name)(y)
        value = y[0][index]
    reached = np.nonzero(tape.gradient(value, x)[0, ..., 0])
    field = viewer.arithmetic.of(viewer.examples.inputs[:2], "conv3/conv2d", index).field
    assert field == tuple((each.min(), each.max() + 1) for each in reached)


@pytest.mark.parametrize("shape", [(7, 5, 20), (28, 28, 3), (9, 40), (300,)])
def test_a_click_finds_the_value_that_is_drawn_there(shape):
    values, index = np.zeros(shape), tuple(size - 2 for size in shape)
    values[index] = 1
    drawn = base64.b64decode(figures.activations(values).partition(",")[2])
    pixels = np.asarray(Image.open(io.BytesIO(drawn)).convert("RGB"), int)
    lit = np.argwhere((pixels[..., 0] > 200) & (pixels[..., 2] < 230))
    y, x = (lit.mean(0) + 0.5) / pixels.shape[:2]
    assert figures.index_at(shape, x, y) == index


def test_backwards_it_has_the_gradient_of_the_chosen_class_s_loss(viewer):
    x = viewer.examples.inputs[:1]
    expected = tfraw.record(viewer.run, x, np.array([7]))
    for name, each in viewer.record(np.concatenate([x, x]), 0, 7).items():
        np.testing.assert_allclose(each.gradient[:1], expected[name].gradient, atol=1e-6)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({}, "give it an input"),
        (
            {"image": base64.b64encode(as_file(np.full([50, 50], 255, np.uint8))).decode()},
            "blank",
        ),
        ({"image": base64.b64encode(b"no image").decode()}, "the input"),
        ({"row": 0, "target": 10}, "no class 10"),
        ({"row": -1}, ">= 0"),
    ],
)
def test_a_bad_input_gets_a_message(viewer, question, message):
    assert message in app_of(viewer).test_client().post("/flow", json=question).json["error"]


def test_only_its_own_page_is_served(viewer):
    client = app_of(viewer).test_client()
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"Host": "other.example"}).status_code == 400
    assert (
        client.post("/flow", json={}, headers={"Origin": "http://other.example"}).status_code == 403
    )
    assert client.post("/flow", data="{}").status_code == 403
    assert client.post("/flow", json={"text": "x" * 17_000_000}).status_code == 413
    assert client.get("/static/../server.py").status_code == 404


def test_a_taken_port_is_named(viewer):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(tfraw.TfrawError, match=f"port {port}"):
            tfraw.live(viewer.run, port)


@pytest.mark.filterwarnings("ignore::tfraw.errors.TfrawWarning")
def test_labels_stay_text_and_a_text_is_never_a_path(tmp_path):
    (tmp_path / "t.csv").write_text(
        "text,label\n" + "".join(f"good {n},<i>\nbad {n},<u>\n" for n in range(20))
    )
    run = tfraw.train(
        tmp_path / "run", dataset=tmp_path / "t.csv", layers="embedding4,rnn4", steps=2
    )
    client = app_of(Viewer(tfraw.open_run(run))).test_client()
    html = client.post("/flow", json={"text": str(tmp_path / "t.csv")}).json["html"]
    assert "good" not in re.sub(r'src="[^"]*"', "", html)
    for page in (html, client.get("/").text):
        assert "&lt;u&gt;" in page
        assert "<u>" not in page


@pytest.mark.filterwarnings("ignore::tfraw.errors.TfrawWarning")
def test_a_form_is_read_as_predict_reads_a_row_and_a_bad_cell_is_named(tmp_path):
    rows = "".join(f"{n / 7},{n % 5 / 3},{'ab'[n % 2]}\n" for n in range(40))
    (tmp_path / "t.csv").write_text("length,depth,label\n" + rows)
    viewer = Viewer(
        tfraw.open_run(tfraw.train(tmp_path / "run", dataset=tmp_path / "t.csv", steps=2))
    )
    (expected,) = tfraw.predict(viewer.run, {"length": "", "depth": 0.5})
    assert (
        dict(viewer.flow(Question(cells=["", "0.5"]))["walkthrough"].probabilities)
        == expected.guesses
    )
    with pytest.raises(tfraw.TfrawError, match="length is '44,5'; expected a number"):
        viewer.flow(Question(cells=["44,5", "18.1"]))
