import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfraw import load_dataset
from tfraw.data import splitting
from tfraw.data.dataset import Examples


@given(
    st.lists(st.integers(1, 300), min_size=2, max_size=6).filter(lambda sizes: sum(sizes) > 30),
    st.integers(0, 99),
)
def test_missing_splits_are_disjoint_seeded_and_stratified(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes).astype(str)  # sorted, as real files are
    whole = {"train": Examples(np.arange(len(labels)), labels)}
    splits = splitting.complete(whole, seed)
    assert sorted(np.concatenate([split.inputs for split in splits.values()])) == list(
        range(len(labels))
    )
    assert set(splits["train"].labels) == set(labels)
    for name in ("validation", "test"):
        counts = np.bincount(splits[name].labels.astype(int), minlength=len(sizes))
        assert np.abs(counts - 0.1 * np.array(sizes)).max() < 2
    assert np.array_equal(splits["test"].inputs, splitting.complete(whole, seed)["test"].inputs)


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
