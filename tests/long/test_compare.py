import functools
import json
import linecache
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfraw
from tests.fixtures import digits
from tests.ops.checking import random
from tfraw import TfrawError
from tfraw.models import MLP, Stack
from tfraw.study.comparisons.compare import Spread, within_noise
from tfraw.study.comparisons.pickling import digest
from tfraw.study.comparisons.trials import lay_out
from tfraw.tasks import Classify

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
    with Image.open(comparison["plot"]) as plot:
        assert plot.width > 500

    kept = tmp_path / best["runs"][0] / "result.json"
    written_at = kept.stat().st_mtime_ns
    shutil.rmtree(best["runs"][1])
    table, said = (ran := command(*arguments)).out, ran.err
    assert "5 of the 6 trials had finished already" in said
    assert kept.stat().st_mtime_ns == written_at
    assert f"{100 * best['test_accuracy']['mean']:.2f} +- " in table
    assert "diverged on 2 of 2 seeds" in table
    assert command("compare", f"--run_dir={comparison['run_dir']}", "--resume").out == table


def test_each_trial_gets_its_own_copy_of_a_built_module(tmp_path):
    model = Stack((28, 28, 1), 10, layers="dense8,relu")
    model.nested = [{"pair": (tf.Variable(1.0, trainable=False), 2)}]
    before = model.dense1.kernel.numpy()
    vary = {"learning_rate": [0.01, 1e-7]}
    fast, idle = tfraw.compare(
        vary, 1, tmp_path, 2, model=model, dataset=digits(), steps=50
    ).variants
    assert idle.test_accuracy.mean < 0.25 < 0.5 < fast.test_accuracy.mean
    assert np.array_equal(model.dense1.kernel, before)


def test_changed_code_or_data_never_finds_the_old_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def folder(run_dir=None):
        settings = {"model": "net.py:Net", "dataset": "data.npz"}
        return lay_out({"steps": [1, 2]}, 1, run_dir, settings)[0]

    def write_data(seed):
        np.savez("data.npz", x=random(seed).normal(size=[40, 3]), y=np.arange(40) % 2)

    write_data(0)
    Path("net.py").write_text("import blocks")
    Path("blocks.py").write_text("WIDTH = 1")
    folders = [folder()]
    assert folder() == folders[0]
    write_data(1)
    folders.append(folder())
    for file in ("net.py", "blocks.py"):
        Path(file).write_text("import blocks; WIDTH = 2")
        folders.append(folder())
    assert len(set(folders)) == 4
    with pytest.raises(TfrawError, match="your model or optimizer has changed"):
        folder(folders[1])


CELL = """
import tensorflow as tf
from dataclasses import dataclass
# %%
SLOPE = 0.1
# %%
@dataclass(frozen=True)
class Sizes:
    start: float = 1.0
# %%
def block(x): return tf.maximum(x, (lambda: SLOPE)() * x)
# %%
class Net(tf.Module):
    def __init__(self): super().__init__(); self.w = tf.Variable(Sizes().start)
    @tf.function
    def __call__(self, x): return block(x) * self.w
"""


@pytest.mark.parametrize(
    "edit", [("0.1", "0.2"), ("1.0", "2.0"), ("maximum", "minimum"), ("* self", "+ self")]
)
def test_the_digest_of_a_notebooks_class_follows_all_that_it_uses(edit, monkeypatch):
    def digests(notebook):
        names = {"__name__": "__main__"}
        for number, cell in enumerate(notebook.split("# %%")):  # as IPython runs them
            name = f"/cells/{number}.py"
            monkeypatch.setitem(linecache.cache, name, (0, None, cell.splitlines(True), name))
            exec(compile(cell, name, "exec"), names)
        return digest(names["Net"]), digest(names["Net"]())

    assert digests(CELL) == digests(f"# %%\nunrelated = 1\n{CELL}")
    assert not set(digests(CELL)) & set(digests(CELL.replace(*edit)))


def test_two_objects_of_one_name_are_two_variants(tmp_path):
    models = [functools.partial(MLP, hidden=hidden) for hidden in (2, 3)]
    _, trials, _ = lay_out({"model": models}, 1, tmp_path, {"dataset": digits()})
    assert [trial.variant for trial in trials] == ["model=<partial> #1", "model=<partial> #2"]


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
    assert (
        within_noise(Spread.of(best), Spread.of(other), Classify.metric.standard_error(0.9, 5000))
        == expected
    )


def test_the_repeats_of_a_deep_stack_are_counted(tmp_path):
    from tfraw.study.comparisons.trials import lay_out

    stacks = ["dense8" + ",dense8,relu" * depth for depth in (2, 30)]
    _, trials, _ = lay_out({"layers": stacks}, 1, tmp_path, {"max_examples": 100})
    assert [each.variant for each in trials] == [
        "layers=dense8,dense8,relu,dense8,relu",
        "layers=dense8,[dense8,relu]x30",
    ]
