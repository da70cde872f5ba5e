import re
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest

import tfraw
from tests.data.writing import write_table
from tests.fixtures import EXPECTS_DATA_NOTES
from tfraw.cli import flags, train
from tfraw.config.overrides import resolve
from tfraw.study.curves import curves
from tfraw.study.record import Recorded
from tfraw.study.reports.findings import _health
from tfraw.study.reports.report import command_of

pytestmark = EXPECTS_DATA_NOTES


def test_users_text_is_escaped_and_the_data_may_be_gone(tmp_path):
    rows = [
        (f"<script>alert({n % 2})</script> some words", ("<i>a</i>", "b&c")[n % 2])
        for n in range(40)
    ]
    table = write_table(tmp_path / "t.csv", rows, ["text", "label"])
    run = tfraw.train(
        tmp_path / "run", layers="embedding4,lstm4", dataset=table, steps=2, batch_size=4
    )
    page = tfraw.report(run).read_text(encoding="utf-8")
    assert "&lt;i&gt;a&lt;/i&gt;" in page
    assert "<script" not in page
    assert "forget gate" in page
    table.unlink()
    assert "are left out" in tfraw.report(run).read_text(encoding="utf-8")


def test_the_confusion_matrix_is_that_of_evaluate(mlp_run, tmp_path):
    run = shutil.copytree(mlp_run, tmp_path / "run")
    table = (
        tfraw.report(run)
        .read_text(encoding="utf-8")
        .split('<table class="confusion">')[1]
        .split("</table>")[0]
    )
    cells = [int(cell.replace("·", "0")) for cell in re.findall(r">([^<]*)</td>", table)]
    assert cells == np.ravel(tfraw.evaluate(run, split="validation").confusion).tolist()


@pytest.mark.parametrize(
    "given",
    [
        {"model": "cnn", "filters": (8, 16), "seed": 3, "plain": True},
        {"model": "mlp", "optimizer": "adam", "learning_rate": 0.5, "patience": 2},
        {"layers": "dense8:init=zeros,relu", "epochs": 1.5, "dataset": "my data.csv", "flip": True},
        {"model": "six_conv", "optimizer": "sgd", "momentum": 0.9, "nesterov": True, "steps": 9},
    ],
)
def test_the_command_repeats_the_run(given):
    settings = replace(resolve(**given), validate_every=7)
    parser = flags.Parser("train")
    train.define(parser)
    _, options = parser.parse(shlex.split(command_of(settings))[2:])
    assert resolve(**options) == settings


def test_dead_and_saturated_units():
    outputs = np.array([[0.0, 0.999, 0.5], [0.0, 0.001, 0.0]])
    assert _health("", Recorded("relu", outputs, outputs)).dead == 1
    assert _health("", Recorded("sigmoid", outputs, outputs)).saturated == 2


def test_a_short_run_has_curves_and_they_say_exactly_how_they_differ(tmp_path):
    run = tfraw.train(tmp_path, model="fast", max_examples=200, steps=10)
    loss, accuracy = curves(run).axes
    assert [len(line.get_xdata()) for line in loss.lines] == [5, 6]
    assert [each.lines[0].get_label() for each in (loss, accuracy)] == [
        "train, with label smoothing of 0.1",
        "train",
    ]
    page = tfraw.report(run).read_text(encoding="utf-8")
    assert "Only the training loss includes label smoothing of 0.1." in page
    assert "dropout" not in page
