"""The same examples load alike from every format."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.data.writing import contents, write_idx, write_pictures, write_table
from tests.fixtures import ROOT, mnist
from tfraw import TfrawError, load_dataset

IMAGES, LABELS = mnist().test.inputs[:60, :, :, 0], 3 * mnist().test.targets[:60] + 1  # with gaps
FLAT = IMAGES.reshape(60, -1)
PIXELS = [f"pixel{number}" for number in range(784)]
EXPECTED = sorted((x[..., None].tolist(), str(y)) for x, y in zip(IMAGES, LABELS, strict=True))


def npz(folder, **arrays):
    np.savez_compressed(folder / "set.npz", **arrays)
    return folder / "set.npz"


def split_folders(folder):
    write_pictures(folder / "Train", IMAGES[:50], LABELS[:50], "bmp", "RGB")
    write_pictures(folder / "val", IMAGES[50:], LABELS[50:])
    for stray in (".DS_Store", "Train/1/.DS_Store", "Train/1/Thumbs.db", "Train/1/._0.png"):
        (folder / stray).write_text("not a picture")
    return folder


FORMS = {
    "idx": lambda d: write_idx(d, IMAGES, LABELS),
    "idx unpacked": lambda d: (
        write_idx(
            d / "raw", IMAGES, LABELS, ("Train-Images.idx3-ubyte", "Train-Labels.idx1-ubyte")
        ).parent
    ),
    "npz of Keras": lambda d: npz(
        d, x_train=IMAGES[:50], y_train=LABELS[:50], x_test=IMAGES[50:], y_test=LABELS[50:, None]
    ),
    "npz, flat floats": lambda d: npz(d, images=FLAT / 255, labels=LABELS.astype(float)),
    "npz, channels first, to 255": lambda d: npz(d, X=np.float32(IMAGES[:, None]), y=LABELS),
    "npz, Fortran order": lambda d: npz(
        d, arr_0=np.asfortranarray(IMAGES), arr_1=np.eye(30)[LABELS]
    ),
    "csv of Kaggle": lambda d: write_table(d / "t.csv", np.c_[LABELS, FLAT], ["label", *PIXELS]),
    "csv, columns reversed": lambda d: write_table(
        d / "t.csv", np.c_[LABELS, FLAT][:, ::-1], ["label", *PIXELS][::-1]
    ),
    "csv, no header": lambda d: write_table(d / "t.csv", np.c_[LABELS, FLAT]),
    "tsv, label last": lambda d: write_table(d / "t.TSV", np.c_[FLAT, LABELS], separator="\t"),
    "csv with ids": lambda d: write_table(
        d / "t.csv", np.c_[np.arange(60), FLAT, LABELS], ["ImageId", *PIXELS, "Class"]
    ),
    "folder": lambda d: write_pictures(d, IMAGES, LABELS),
    "folders by split": split_folders,
    "arrays": lambda _: (IMAGES, LABELS),
    "arrays of Keras": lambda _: ((IMAGES[:50], LABELS[:50]), (IMAGES[50:], LABELS[50:])),
    "tf.data": lambda _: tf.data.Dataset.from_tensor_slices((np.float32(IMAGES / 255), LABELS)),
    "tf.data, batched": lambda _: tf.data.Dataset.from_tensor_slices((IMAGES, LABELS)).batch(7),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_loads_to_the_same_examples(form, tmp_path):
    dataset = load_dataset(FORMS[form](tmp_path))
    assert contents(dataset) == EXPECTED
    assert dataset.preprocessing.classes == tuple(map(str, np.unique(LABELS)))
    assert (dataset.preprocessing.scale, dataset.preprocessing.is_digits) == ((255.0,), True)


@pytest.mark.parametrize("form", ["idx", "npz, flat floats", "csv of Kaggle", "folder", "tf.data"])
def test_it_can_be_shrunk(form, tmp_path):
    dataset = load_dataset(FORMS[form](tmp_path), max_examples=40, image_size=14)
    assert [split.inputs.shape for split in dataset.splits.values()] == [
        (n, 14, 14, 1) for n in (32, 4, 4)
    ]


def test_the_packaged_mnist_has_the_classic_splits():
    assert [len(split) for split in mnist().splits.values()] == [55_000, 5_000, 10_000]
    assert mnist().validation.targets[:5].tolist() == [5, 0, 4, 1, 9]
    assert mnist().test.targets[:5].tolist() == [7, 2, 1, 0, 4]


def test_emnist_comes_upright_with_its_letters(tmp_path):
    names = (
        "emnist-letters-train-images-idx3-ubyte.gz",
        "emnist-letters-train-labels-idx1-ubyte.gz",
    )
    dataset = load_dataset(
        write_idx(tmp_path, IMAGES.swapaxes(1, 2), np.repeat([1, 26], 30), names)
    )
    assert contents(dataset) == sorted(
        (x[..., None].tolist(), y) for x, y in zip(IMAGES, "a" * 30 + "z" * 30, strict=True)
    )


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["by pixel", "by plane"])
def test_flat_colour_pictures_find_their_layout(axes):
    colour = np.stack([IMAGES, IMAGES // 2, 255 - IMAGES], axis=-1)
    assert contents(load_dataset((colour.transpose(axes).reshape(60, -1), LABELS))) == contents(
        load_dataset((colour, LABELS))
    )


def test_standardised_floats_are_not_scaled_again():
    dataset = load_dataset((IMAGES / 128 - 1, LABELS))
    assert (dataset.train.inputs.min(), dataset.preprocessing.scale) == (-1, (1.0,))


def test_mixed_sizes_are_brought_to_one_and_an_unreadable_picture_is_named(tmp_path):
    for number in range(12):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        path = tmp_path / "ab"[number % 2] / f"{number}.{('JPG', 'png', 'webp')[number % 3]}"
        Image.new("RGB", (400 + number, 200), (200, 10 * number, 0)).save(path)
    assert load_dataset(tmp_path).preprocessing.shape == (32, 64, 3)
    (tmp_path / "a/broken.png").write_text("no")
    with pytest.raises(TfrawError, match=r"broken\.png is damaged"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((IMAGES, LABELS[:-1]), "59 labels"),
        ((IMAGES, np.zeros(60)), "at least two classes"),
        ((IMAGES, np.linspace(0, 1, 60)), "measurements"),
        ((np.where(IMAGES == 255, np.nan, 0), LABELS), "NaN"),
        (IMAGES, "expected .inputs, labels."),
        ({"training data": (IMAGES, LABELS)}, "expected train"),
        ("missing.csv", "no file or folder missing.csv"),
    ],
)
def test_bad_data_is_explained(data, message):
    with pytest.raises(TfrawError, match=message):
        load_dataset(data)


def test_an_endless_dataset_is_refused():
    with pytest.raises(TfrawError, match="never ends"):
        load_dataset(FORMS["tf.data"](None).repeat())


def test_class_folders_have_the_same_names_in_an_ascii_locale(tmp_path):
    folder = write_pictures(tmp_path, np.zeros([8, 4, 4], np.uint8), ["cat", "dog"] * 4)
    os.rename(os.fsencode(folder / "dog"), os.fsencode(folder) + "/猫".encode())
    script = (
        "import sys, tfraw; print(ascii(tfraw.load_dataset(sys.argv[1]).preprocessing.classes))"
    )
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output(
        [sys.executable, "-c", script, folder], env=environment, cwd=ROOT
    )
    assert output.decode().strip() == ascii(("cat", "猫"))
