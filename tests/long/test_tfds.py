"""The real library, offline."""

import shutil

import numpy as np
import pytest
import requests
import tensorflow_datasets as tfds

from tests.fixtures import mnist
from tfraw import TfrawError, load_dataset
from tfraw.data.readers.idx import MNIST_FOLDER


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(requests.Session, "request", refuse)


def test_its_mnist_is_built_from_our_archives(tmp_path, capsys):
    shutil.copytree(MNIST_FOLDER, tmp_path / "downloads" / "manual")
    dataset = load_dataset("tfds:mnist", data_dir=str(tmp_path))
    assert [len(split) for split in dataset.splits.values()] == [54_000, 6_000, 10_000]
    found, expected = (
        sorted(zip(map(bytes, s.inputs), s.targets, strict=True))
        for s in (dataset.test, mnist().test)
    )
    assert found == expected
    assert capsys.readouterr().out == ""


def test_with_no_network_it_says_where_the_files_go(tmp_path):
    with pytest.raises(
        TfrawError, match=r"(?s)cannot be reached.*downloads.manual.*cifar-10-binary.tar.gz"
    ):
        load_dataset("cifar10", data_dir=str(tmp_path))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fashion_mnst", "did you mean 'fashion_mnist'"),
        ("iris", "not an image or text classification set"),
    ],
)
def test_a_wrong_name_is_explained(tmp_path, name, message):
    with pytest.raises(TfrawError, match=message):
        load_dataset(name, data_dir=str(tmp_path))


@pytest.mark.parametrize(
    ("name", "key", "example", "labels", "classes"),
    [
        ("cifar10", "image", np.full([32, 32, 3], 9, np.uint8), (3, 5), None),
        ("imdb_reviews", "text", "A fine film", (0, 1), ("neg", "pos")),
        (
            "emnist/letters",
            "image",
            np.triu(np.full([28, 28], 9, np.uint8))[..., None],
            (1, 26),
            ("a", "z"),
        ),
    ],
)
def test_other_sets_through_their_real_builders(
    tmp_path, monkeypatch, name, key, example, labels, classes
):
    """Only the download is replaced, by a few dummy examples."""
    builder = type(tfds.builder(name, data_dir=tmp_path))
    extra = {"id": "x"} if name == "cifar10" else {}

    def splits(self, _):
        return {
            split: ((n, {key: example, "label": labels[n % 2], **extra}) for n in range(20))
            for split in ("train", "test")
        }

    monkeypatch.setattr(builder, "_split_generators", splits)
    monkeypatch.setattr(builder, "url_infos", {})
    dataset = load_dataset(name, data_dir=str(tmp_path))
    assert dataset.preprocessing.classes == (classes or ("3", "5"))
    expected = [2, 3, 4] if key == "text" else example.swapaxes(0, 1)
    assert np.array_equal(dataset.test.inputs[0], expected)
