import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfraw
from tests.fixtures import EXPECTS_DATA_NOTES
from tfraw import load_dataset
from tfraw.config.settings import Settings
from tfraw.data import loading, splitting
from tfraw.data.dataset import Examples, Request, Source


@given(
    st.lists(st.integers(1, 300), min_size=2, max_size=6).filter(lambda sizes: sum(sizes) > 30),
    st.integers(0, 99),
)
def test_missing_splits_are_disjoint_seeded_and_stratified(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes).astype(str)  # sorted, as real files are
    whole = Source("features", {"train": Examples(np.arange(len(labels)), labels)})
    request = Request(Settings(seed=seed))
    splits = loading.split(whole, request).splits
    assert sorted(np.concatenate([split.inputs for split in splits.values()])) == list(
        range(len(labels))
    )
    assert set(splits["train"].labels) == set(labels)
    for name in ("validation", "test"):
        counts = np.bincount(splits[name].labels.astype(int), minlength=len(sizes))
        assert np.abs(counts - 0.1 * np.array(sizes)).max() < 2
    assert np.array_equal(
        splits["test"].inputs, loading.split(whole, request).splits["test"].inputs
    )


def test_six_or_not_six():
    dataset = load_dataset("mnist", target_class="6")
    assert dataset.preprocessing.classes == ("not 6", "6")
    assert np.bincount(dataset.train.targets).tolist() == [6000, 5417]
    assert (
        len(np.unique(dataset.train.inputs.reshape(-1, 784).view("V784"))) == 11_417
    )  # none twice
    assert np.bincount(dataset.test.targets).tolist() == [9042, 958]
    assert np.bincount(
        load_dataset("mnist", target_class="3", sample_size=1000).train.targets
    ).tolist() == [1000, 1000]


@pytest.mark.parametrize("kind", ["pictures", "rows", "texts", "table"])
def test_copies_stay_in_one_split(kind):
    originals = np.random.default_rng(0).integers(256, size=[50, 3, 3, 1], dtype=np.uint8)
    chosen = np.random.default_rng(1).integers(50, size=200)
    rows, labels = originals.reshape(50, 9)[chosen] / 7, chosen % 2
    texts = [f"{('Text', 'text ')[n % 2]} {k}" for n, k in enumerate(chosen)]
    table = pd.DataFrame({"id": range(200), "a": rows[:, 0], "b": rows[:, 1], "label": labels})
    given = {
        "pictures": (originals[chosen], labels),
        "rows": (rows, labels),
        "texts": (texts, labels),
    }
    dataset = load_dataset(given.get(kind, table))
    train, *others = ({x.tobytes() for x in split.inputs} for split in dataset.splits.values())
    assert not train & set.union(*others)
    sizes = [len(split) for split in dataset.splits.values()]
    assert sum(sizes) == 200
    if kind == "texts":  # a number that training never saw is an unknown word
        assert all((split.inputs[:, 1] == 1).all() for split in (dataset.validation, dataset.test))


def test_a_target_class_is_found_in_any_letter_case():
    x, labels = np.arange(60.0)[:, None] / 2, ["Cat", "dog", "eel"] * 20
    assert load_dataset((x, labels), target_class="cat").preprocessing.classes == ("not Cat", "Cat")


def test_equal_values_stay_in_one_split_however_few_and_however_spelt():
    answers = np.random.default_rng(0).integers(1, 6, size=[60, 8])
    spelt = [pd.DataFrame(answers).map(form.format) for form in ("{}", "{}.0", "{}.00")]
    dataset = load_dataset(pd.concat(spelt).add_prefix("q").assign(label=np.arange(180) % 2))
    train, validation, test = ({x.tobytes() for x in s.inputs} for s in dataset.splits.values())
    assert (len(train), len(validation), len(test), len(train | validation | test)) == (
        48,
        6,
        6,
        60,
    )


@settings(max_examples=30)
@given(length=st.integers(2, 7), stride=st.integers(1, 8), run=st.sampled_from([1, 3, 50]))
def test_no_time_step_of_a_held_out_window_is_trained_on(length, stride, run):
    windows = (stride * np.arange(100)[:, None] + np.arange(length))[..., None] / 2
    dataset = load_dataset((windows, np.arange(100) // run % 2))
    train, validation, test = (set(split.inputs.flat) for split in dataset.splits.values())
    assert not train & (validation | test)
    assert len(dataset.train) >= 80 - 3 * ((length - 1) // stride)
    assert set(dataset.test.targets) == {0, 1}


def test_dated_rows_are_tested_on_their_future():
    days = np.random.default_rng(0).permutation(100)
    rows = pd.DataFrame({"day": days.astype("datetime64[D]"), "b": days % 7, "target": days / 3})
    dataset = load_dataset(rows)
    assert [sorted(split.inputs[:, 0]) for split in dataset.splits.values()] == [
        list(range(*limits)) for limits in ((80,), (80, 90), (90, 100))
    ]
    assert any("blocks in order of date" in note for note in dataset.notes)


@EXPECTS_DATA_NOTES
def test_a_run_keeps_its_splits_when_the_rule_changes(tmp_path, monkeypatch):
    np.savez(tmp_path / "set.npz", x=np.arange(60.0)[:, None] / 2, y=np.arange(60) % 2)
    result = tfraw.train(tmp_path / "run", dataset=tmp_path / "set.npz", steps=1, mode="eager")
    monkeypatch.delattr(splitting, "draw_groups")
    assert tfraw.evaluate(result).loss == result.test_loss


def test_a_score_says_what_share_of_the_users_own_split_was_trained_on(command, tmp_path):
    x, y = np.arange(60.0)[:, None] / 2, np.arange(60) % 2
    splits = {"train": slice(40), "val": slice(50, 60), "test": slice(35, 55)}
    arrays = {
        f"{n}_{name}": a[rows] for n, a in (("x", x), ("y", y)) for name, rows in splits.items()
    }
    np.savez(tmp_path / "set.npz", **arrays)
    trained = command("--dataset=set.npz", "--steps=1", "--mode=eager", "--run_dir=run")
    for ran in (trained, command("evaluate", "run")):
        assert "25% of these examples were trained on" in ran.out


def test_the_index_of_a_sample_of_sorted_rows_is_no_feature(tmp_path):
    rows = pd.DataFrame(
        {"noise": np.random.default_rng(0).random(100), "label": np.arange(100) // 50}
    )
    rows.sample(frac=0.8, random_state=0).to_csv(path := tmp_path / "sample.csv")
    assert load_dataset(path).preprocessing.columns == ("noise",)


@pytest.mark.parametrize("features", [1, 3])
def test_flat_sliding_windows_share_no_value_between_training_and_the_rest(features):
    series = np.random.default_rng(0).normal(size=[200, features]).astype(np.float32)
    x = np.array([series[start : start + 6].ravel() for start in range(190)])
    train, *others = load_dataset((x, series[6:196, 0])).splits.values()
    assert not any(np.isin(split.inputs, train.inputs).any() for split in others)


@pytest.mark.parametrize("form", ["index", "day first"])
def test_dates_that_are_no_input_still_order_the_splits(form):
    days = pd.date_range("2020-01-01", periods=100)
    rows = pd.DataFrame({"x": np.arange(100) + 0.5, "label": np.arange(100) % 2})
    if form == "index":
        dataset = load_dataset(rows.set_index(days).sample(frac=1, random_state=0))
    else:
        dataset = load_dataset(rows.assign(day=days.strftime("%d/%m/%Y")), ignore_columns="day")
    assert dataset.train.inputs.max() < dataset.validation.inputs.min() < dataset.test.inputs.min()
