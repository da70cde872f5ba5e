import json
import shutil

import pytest
from PIL import Image

import tfraw
from tests.fixtures import digits
from tfraw.study.compare import Spread, within_noise

SMALL = ("--steps=20", "--max_examples=300", "--mode=graph")


def test_it_ranks_reports_divergence_and_goes_on_where_it_stopped(command, tmp_path):
    arguments = (
        "compare",
        "--model=mlp",
        "--hidden=8",
        "--activation=leaky_relu",
        "--vary=learning_rate=1e-5,1e12,0.3",
        "--seeds=2",
        *SMALL,
    )
    comparison = json.loads(command(*arguments, "--json").out)
    best, slow, wild = comparison["variants"]
    assert [each["name"] for each in (best, slow)] == ["learning_rate=0.3", "learning_rate=1e-05"]
    assert (len(wild["diverged"]), wild["validation_accuracy"]) == (2, None)
    results = [json.loads((tmp_path / run / "result.json").read_text()) for run in best["runs"]]
    assert best["test_accuracy"]["values"] == [result["test_accuracy"] for result in results]
    assert Image.open(comparison["plot"]).width > 500

    kept = tmp_path / best["runs"][0] / "result.json"
    written_at = kept.stat().st_mtime_ns
    shutil.rmtree(best["runs"][1])
    table = command(*arguments).out
    assert kept.stat().st_mtime_ns == written_at
    assert f"{100 * best['test_accuracy']['mean']:.2f} +- " in table
    assert "diverged on 2 of 2 seeds" in table
    assert command("compare", f"--run_dir={comparison['run_dir']}", "--resume").out == table


def test_a_grid_from_python(tmp_path):
    vary = {"layers": ["dense4,relu", "dense6,tanh"], "optimizer": ["sgd", "adam"]}
    comparison = tfraw.compare(vary, 1, tmp_path, dataset=digits(), steps=2, mode="eager")
    assert sorted(each.parameters for each in comparison.variants) == [3190, 3190, 4780, 4780]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model=mlp", "nothing to compare"),
        ("--vary=activation", "expected NAME=A,B"),
        ("--vary=activaton=relu,tanh", "did you mean 'activation'"),
        ("--vary=steps=5,many", "--steps is 'many'"),
        ("--vary=steps=5,5", "different values"),
        ("--vary=steps=5,6 --steps=7", "both fixed and varied"),
        ("--layers=relu --layers=pool99", "less than one pixel"),
    ],
)
def test_a_mistake_in_any_variant_stops_it_before_the_first(command, tmp_path, arguments, message):
    assert message in command("compare", *arguments.split()).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("best", "other", "expected"),
    [
        # With equal spreads and three seeds each, a table gives 2.776 as t's critical value.
        ([0.89, 0.90, 0.91], [0.8680, 0.8780, 0.8880], True),  # t = 2.69
        ([0.89, 0.90, 0.91], [0.8665, 0.8765, 0.8865], False),  # t = 2.88
        ([0.9, 0.9], [0.899, 0.899], True),  # five examples in 5,000
        ([0.9], [0.895], True),
        ([0.9], [0.85], False),
    ],
)
def test_noise(best, other, expected):
    assert within_noise(Spread.of(best), Spread.of(other), examples=5000) == expected
