import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfraw import load_dataset
from tfraw.config.settings import Settings
from tfraw.data import loading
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
