"""With no model the data chooses one, and off MNIST a recipe still learns."""

import json

import numpy as np
import pytest
from scipy import stats

import tfraw
from tests.fixtures import mnist
from tests.ops.checking import random
from tfraw.config.recipes import RECIPES
from tfraw.tasks import Classify
from tfraw.tasks.task import Score

LABELS = np.arange(40) % 2


@pytest.mark.parametrize(
    ("x", "model"),
    [
        (mnist().test.inputs[:40], "cnn"),
        (random(0).normal(size=[40, 5]), "table"),
        (random(0).normal(size=[40, 9, 2]), "lstm"),
        ([f"text {n}" for n in range(40)], "text_lstm"),
    ],
)
def test_the_data_chooses_the_model(x, model):
    assert tfraw.prepare(dataset=(x, LABELS)).settings.model == model


def test_a_txt_file_is_a_corpus_or_a_table_by_its_contents(tmp_path):
    (path := tmp_path / "data.txt").write_text("To be, or not to be.\nThat is the question\n" * 20)
    assert tfraw.prepare(dataset=path).settings.model == "gpt"
    path.write_text("".join(f"{n}.5  {n % 3}.5  {n % 2}\n" for n in range(40)))
    with pytest.raises(tfraw.TfrawError, match=r"which column .* is the label"):
        tfraw.prepare(dataset=path)
    assert tfraw.prepare(dataset=path, label_column="last").settings.model == "table"


@pytest.mark.parametrize(("model", "count", "least"), [("mlp", 3000, 0.8), ("fast", 150, 0.6)])
def test_a_recipe_learns_few_dark_digits_on_white(tmp_path, model, count, least):
    train, test = mnist().train.sample(count), mnist().validation.sample(300)
    dataset = {
        "train": (255 - train.inputs, train.targets),
        "test": (255 - test.inputs, test.targets),
    }
    length = {"steps": 400} if model == "mlp" else {"batch_size": 32}
    assert tfraw.train(tmp_path, model=model, dataset=dataset, **length).test_accuracy > least


@pytest.mark.parametrize("model", ["mlp", "six_conv", "fast"])
def test_on_mnist_a_recipe_stays_as_it_is(model):
    settings, recipe = (
        tfraw.prepare(model=model).settings,
        RECIPES[model].settings,
    )
    for name in ("optimizer", "learning_rate", "epochs", "batch_size"):
        assert getattr(settings, name) == getattr(recipe, name)


@pytest.mark.parametrize(("right", "count"), [(18, 18), (0, 5), (9904, 10_000)])
def test_the_interval_is_wilsons(right, count):
    score = Score(0.0, right / count, np.zeros(count), np.zeros(count))
    expected = stats.binomtest(right, count).proportion_ci(method="wilson")
    np.testing.assert_allclose(Classify(("a", "b")).interval(score), expected, atol=1e-4)


def test_every_score_has_its_baseline_and_interval(command, mlp_run):
    result = json.loads((mlp_run / "result.json").read_text())
    assert result["baseline_accuracy"] == 0.1135  # the share of ones
    low, high = result["test_interval"]
    assert (
        f"{low:#.4g} to {high:#.4g}; the baseline scores 0.1135" in command("evaluate", mlp_run).out
    )


@pytest.mark.parametrize(
    ("settings", "mode"),
    [
        ({"steps": 499}, "graph"),
        ({"steps": 500}, "xla"),
        ({"steps": 499, "mode": "xla"}, "xla"),
        ({"steps": 499, "schedule": "constant"}, "xla"),  # extended, it must equal the longer run
    ],
)
def test_a_run_too_short_to_repay_xla_does_without_it(settings, mode):
    assert tfraw.prepare(model="autoencoder", max_examples=50, **settings).settings.mode == mode


def test_a_recipes_warm_up_gives_way_to_a_short_run_and_the_users_does_not():
    assert tfraw.prepare(model="fast", batch_size=10_000).settings.warmup_steps is None
    with pytest.raises(tfraw.TfrawError, match="leaves none of the 4 steps"):
        tfraw.prepare(model="fast", batch_size=10_000, warmup_steps=20)


@pytest.mark.parametrize("less", [{"max_examples": 500}, {"target_class": 3, "sample_size": 100}])
def test_a_part_of_mnist_trains_for_as_long_as_any_other_small_data(tmp_path, less):
    assert tfraw.prepare(tmp_path, model="fast", **less).settings.steps == 300
    assert tfraw.prepare(tmp_path, model="fast", epochs=1, **less).settings.steps < 5
