"""Data that is too large to hold stays on disk, and trains exactly as it would from memory."""

import pickle

import numpy as np
import pytest

import tfraw
from tests.data.writing import write_idx, write_images
from tests.fixtures import EXPECTS_DATA_NOTES, assert_same_weights, mnist
from tfraw.data import cache, rows

pytestmark = EXPECTS_DATA_NOTES
IMAGES, LABELS = mnist().test.inputs[:90, :, :, 0], mnist().test.targets[:90]
UNPACKED = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")


def npz(folder):
    folder.mkdir()
    np.savez(folder / "set.npz", x=IMAGES.reshape(90, -1) / 255, y=LABELS)
    return folder / "set.npz"


FORMS = {
    "idx": lambda folder: write_idx(folder, IMAGES, LABELS, UNPACKED),
    "packed idx": lambda folder: write_idx(folder, IMAGES, LABELS),
    "npz": npz,
    "folder": lambda folder: write_images(folder, IMAGES, LABELS, mode="RGB"),
}


@pytest.fixture
def make_all_large(monkeypatch, tmp_path):
    monkeypatch.setenv("TFRAW_CACHE", str(tmp_path / "cache"))
    return lambda: monkeypatch.setattr(rows, "LARGE", 5000)


@pytest.mark.parametrize("form", FORMS)
def test_it_trains_and_resumes_as_from_memory(form, tmp_path, make_all_large):
    settings = {"model": "logistic", "mode": "graph", "dataset": FORMS[form](tmp_path / "data")}
    in_memory = tfraw.train(tmp_path / "small", steps=9, max_examples=80, **settings)
    make_all_large()
    tfraw.train(tmp_path / "large", steps=4, max_examples=80, **settings)
    on_disk = tfraw.train(tmp_path / "large", resume=True, steps=9)
    assert_same_weights(in_memory, on_disk)
    assert in_memory.test_loss == on_disk.test_loss

    inputs = tfraw.open_run(in_memory).dataset().train.inputs
    assert isinstance(inputs, rows.Rows)
    assert len(pickled := pickle.dumps(inputs)) < 5000
    assert np.array_equal(pickle.loads(pickled), inputs)
    assert (form == "idx") == (not cache.folder().exists())


def test_the_cache_is_used_again_until_a_file_changes(tmp_path, make_all_large):
    make_all_large()
    folder = FORMS["folder"](tmp_path / "data")
    before = tfraw.load_dataset(folder).fingerprints
    (file,) = cache.folder().glob("*.bin")
    written = file.stat().st_mtime_ns
    assert tfraw.load_dataset(folder).fingerprints == before
    assert file.stat().st_mtime_ns == written
    (cache.folder() / "draft").write_text("left by a killed process")
    write_images(folder, 255 - IMAGES[:1], LABELS[:1], mode="RGB")
    assert tfraw.load_dataset(folder).fingerprints != before
    assert [path.suffix for path in cache.folder().glob("[!.]*")] == [".bin"]
