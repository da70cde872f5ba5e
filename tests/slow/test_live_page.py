"""The live page in real Chromium, which must be on the PATH or named by CHROMIUM."""

import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import tfraw
from tests.fixtures import MAIN, ROOT

pytestmark = pytest.mark.filterwarnings("ignore::tfraw.errors.TfrawWarning")
expect.set_options(timeout=30_000)
STROKES = {
    "7": [(70, 60), (210, 60), (130, 230)],
    "1": [(145, 50), (135, 230)],
    "0": [(140 + 55 * np.sin(t), 140 - 85 * np.cos(t)) for t in np.linspace(0, 6.3, 16)],
}


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        page, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return tfraw.train(tmp_path_factory.mktemp("run"), model="fast").run_dir


def draw(page, points):
    box = page.locator("#canvas").bounding_box()
    for number, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x, box["y"] + y, steps=3)
        if not number:
            page.mouse.down()
    page.mouse.up()


@pytest.mark.parametrize("width", [1280, 375])
def test_strokes_are_read_and_a_number_opens(page, digits, width):
    page.set_viewport_size({"width": width, "height": 800})
    with tfraw.live(digits) as live:
        page.goto(live.url)
        for digit, points in STROKES.items():
            page.click("#clear")
            expect(page.locator("#message")).to_contain_text("blank")
            draw(page, points)
            expect(page.locator("#answer b").first).to_have_text(digit)
        page.wait_for_function("() => !isAsking")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.click("[data-op='conv2/conv2d'] > img")
        expect(page.locator("#working")).to_contain_text("receptive field")
        page.keyboard.press("Escape")
        page.press("[data-op='dense1/dense'] input", "Enter")
        expect(page.locator("#working")).to_contain_text("dense1/dense at [0]")
        page.keyboard.press("Escape")
        page.select_option("#target", "3")
        expect(page.locator("#flow")).to_contain_text("the gradient of the loss")
        page.click("#undo")
        expect(page.locator("#message")).to_contain_text("blank")
        page.set_input_files("#file", ROOT / "README.md")
        expect(page.locator("#message")).to_contain_text("the input")
    expect(page.locator("#message")).to_contain_text("The server has stopped")


@pytest.mark.parametrize(
    ("settings", "field", "shows"),
    [
        ({"dataset": "rows.csv", "label_column": "kind"}, ".cell", "softmax"),
        ({"dataset": "rows.csv", "label_column": "price"}, ".cell", "its prediction"),
        ({"dataset": "texts.csv"}, "#text", "forget gate"),
        ({"dataset": "book.txt", "max_length": 8}, "#text", "block1/attention"),
        ({"dataset": "book.txt", "max_length": 8, "model": "char_lstm"}, "#text", "forget gate"),
        ({"dataset": "series.npz"}, None, "forget gate"),
        ({"model": "autoencoder", "max_examples": 100}, None, "its reconstruction"),
        ({"model": f"{ROOT / 'examples/my_net.py'}:MyNet", "max_examples": 100}, None, "softmax"),
    ],
)
def test_each_kind_of_run(page, tmp_path, monkeypatch, settings, field, shows):
    monkeypatch.chdir(tmp_path)
    x, n = np.random.default_rng(0).normal(size=[60, 5, 2]), np.arange(60)
    kinds = np.array(["cat", "dog"])[n % 2]
    pd.DataFrame({"size": x[:, 0, 0], "price": x[:, 0, 1], "kind": kinds}).to_csv("rows.csv")
    pd.DataFrame({"text": [f"a good film {k}" for k in n], "label": kinds}).to_csv("texts.csv")
    (tmp_path / "book.txt").write_text("to be or not to be\n" * 40)
    np.savez("series.npz", x=x, y=n % 2)
    run = tfraw.train("run", steps=2, mode="graph", **settings)
    own = settings["model"] if ".py:" in settings.get("model", "") else None
    with tfraw.live(run, model=own) as live:
        page.goto(live.url)
        expect(page.locator("#flow")).to_contain_text(shows)
        if shows == "block1/attention":
            page.click("[data-block=block3]")
            expect(page.locator("#flow h3")).to_have_text("block3/attention")
        if field:
            before = page.inner_html("#flow")
            page.locator(field).first.fill("1.25" if field == ".cell" else "to a")
            page.wait_for_function("() => !isAsking")
            assert page.inner_html("#flow") not in ("", before)
        expect(page.locator("#message")).to_be_empty()


def test_a_run_is_followed_while_it_trains(page, tmp_path):
    settings = {"steps": 60, "validate_every": 20, "max_examples": 500, "checkpoint_seconds": 1e-3}
    events = iter(tfraw.Training(tfraw.prepare(tmp_path, model="mlp", **settings)))
    next(event for event in events if event.step >= 20)
    with tfraw.live(tmp_path) as live:
        page.goto(live.url)
        expect(page.locator("#step")).to_contain_text("has not finished")
        before, curves = page.inner_text("#answer"), page.get_attribute("#curves", "src")
        assert list(events)[-1].step == 60
        expect(page.locator("#step")).to_have_text("These are the weights of step 60.")
        expect(page.locator("#answer")).not_to_have_text(before, use_inner_text=True)
        assert page.get_attribute("#curves", "src") != curves


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_the_command_prints_its_address_and_ctrl_c_ends_it(page, digits):
    with subprocess.Popen(
        [*MAIN, "live", digits],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "BROWSER": "true"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            page.goto(re.search(r"http://\S+/", process.stdout.readline())[0])
            expect(page.locator("#answer")).to_be_visible()
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (0, "")
