"""The same examples load alike from every format."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.data.writing import contents, write_idx, write_images, write_table
from tests.fixtures import ROOT, mnist
from tests.ops.checking import random
from tfraw import TfrawError, load_dataset
from tfraw.data.readers.idx import MNIST_FOLDER

IMAGES, LABELS = mnist().test.inputs[:60, :, :, 0], 3 * mnist().test.targets[:60] + 1  # with gaps
FLAT = IMAGES.reshape(60, -1)
PIXELS = [f"pixel{number}" for number in range(784)]
EXPECTED = sorted((x[..., None].tolist(), str(y)) for x, y in zip(IMAGES, LABELS, strict=True))


def npz(folder, **arrays):
    np.savez_compressed(folder / "set.npz", **arrays)
    return folder / "set.npz"


def split_folders(folder):
    write_images(folder / "Train", IMAGES[:50], LABELS[:50], "bmp", "RGB")
    write_images(folder / "val", IMAGES[50:], LABELS[50:])
    for stray in (".DS_Store", "Train/1/.DS_Store", "Train/1/Thumbs.db", "Train/1/._0.png"):
        (folder / stray).write_text("not an image")
    return folder


def linked_folders(folder):
    write_images(folder / "store", IMAGES, LABELS)
    for label in set(LABELS):
        (inside := folder / "set" / str(label)).mkdir(parents=True)
        (inside / "more").symlink_to(folder / "store" / str(label))
        (inside / "itself").symlink_to(inside)
    return folder / "set"


def prefixed_folders(folder):
    write_images(folder / "seg_train/seg_train", IMAGES, LABELS)
    write_images(folder / "seg_train/seg_train", IMAGES[:2], ["unsup"] * 2)
    write_images(folder / "seg_test", IMAGES[:2], ["unknown"] * 2)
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
    "csv, an image to a cell": lambda d: write_table(
        d / "t.csv",
        zip(LABELS, (" ".join(map(str, row)) for row in FLAT), strict=True),
        ["label", "all"],
    ),
    "csv of paths": lambda d: write_table(
        write_images(d, IMAGES, LABELS) / "t.csv",
        [(f"{n}.png" if n % 2 else f"{y}/{n}.png", y) for n, y in enumerate(LABELS)],
        ["file", "label"],
    ),
    "a folder in a wrapper": lambda d: write_images(d / "archive/set", IMAGES, LABELS).parents[1],
    "a folder of links": linked_folders,
    "folders with a prefix and unlabelled files": prefixed_folders,
    "folder": lambda d: write_images(d, IMAGES, LABELS),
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
def test_flat_colour_images_find_their_layout(axes):
    colour = np.stack([IMAGES, IMAGES // 2, 255 - IMAGES], axis=-1)
    assert contents(load_dataset((colour.transpose(axes).reshape(60, -1), LABELS))) == contents(
        load_dataset((colour, LABELS))
    )


@pytest.mark.parametrize(
    ("black", "white", "dtype"),
    [(-1, 1, "f4"), (0, 16, "u1"), (0, 4095, "u2"), (-21, -1, "f4"), (0, 1e-5, "f8")],
)
@pytest.mark.parametrize("as_files", [False, True])
def test_any_range_of_pixels_gets_the_full_contrast(tmp_path, black, white, dtype, as_files):
    values = (black + (white - black) * (IMAGES > 127)).astype(dtype)
    given, flags = (values, LABELS), {"inputs": "pictures"}
    if as_files:
        given = write_images(tmp_path, values.astype(dtype.replace("f8", "f4")), LABELS, "tif")
        flags = {"pixel_range": (0, 16)} if dtype == "u1" else {}
    dataset = load_dataset(given, **flags)
    seen = (dataset.train.inputs - dataset.preprocessing.mean) / dataset.preprocessing.scale
    np.testing.assert_allclose(np.ptp(seen), 1, atol=1e-6)


def test_images_are_centred_by_the_training_split_unless_they_have_mnists_form():
    assert load_dataset((IMAGES, LABELS)).preprocessing.mean == (0,)
    inverted = load_dataset((255 - IMAGES, LABELS))
    assert inverted.preprocessing.mean == pytest.approx([inverted.train.inputs.mean()])


def test_one_scale_serves_a_set_of_deep_files(tmp_path):
    levels = np.repeat([200, 3000], 6) + np.arange(12)
    write_images(tmp_path, np.uint16(np.ones([12, 4, 4]) * levels[:, None, None]), levels > 1000)
    assert [x[0][0][0] for x, _ in contents(load_dataset(tmp_path))] == levels.tolist()


def test_white_strokes_on_a_clear_canvas_stay(tmp_path):
    write_images(tmp_path, np.stack([0 * IMAGES + 255, IMAGES], axis=-1), LABELS)
    assert contents(load_dataset(tmp_path)) == EXPECTED


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_a_turned_file_comes_upright(tmp_path, suffix):
    (exif := Image.Exif())[0x0112] = 6
    for n, image in enumerate(IMAGES[:12, :, :20]):
        (tmp_path / "ab"[n % 2]).mkdir(exist_ok=True)
        Image.fromarray(np.rot90(image)).save(tmp_path / "ab"[n % 2] / f"{n}.{suffix}", exif=exif)
    found = [x for x, _ in contents(load_dataset(tmp_path))]
    assert found == sorted(IMAGES[:12, :, :20, None].tolist())


def test_a_train_is_a_class_beside_a_bus_and_a_car(tmp_path):
    write_images(tmp_path, IMAGES, ["bus", "car", "train"] * 20)
    assert load_dataset(tmp_path).preprocessing.classes == ("bus", "car", "train")
    write_images(tmp_path / "more", IMAGES, ["bus", "car", "train"] * 20)
    with pytest.raises(TfrawError, match="more/ could be a class, or hold the classes"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (np.c_[random(0).integers(2, size=[60, 99]), random(0).integers(90, size=60)], "features"),
        (random(0).uniform(0, 2e-5, size=[60, 64]), "features"),
        (random(0).normal(100, 20, size=[60, 30, 3]), "sequences"),
        (random(0).normal(100, 20, size=[60, 30, 12]), "sequences"),
    ],
)
def test_numbers_that_are_no_images_are_standardised(x, kind):
    dataset = load_dataset((x, LABELS))
    data = dataset.preprocessing
    seen = ((dataset.train.inputs - data.mean) / data.scale).reshape(-1, x.shape[-1])
    assert (data.kind, data.shape) == (kind, x.shape[1:])
    np.testing.assert_allclose([seen.mean(0), seen.std(0) - 1], 0, atol=1e-4)


def test_it_asks_where_an_array_could_be_either():
    x = random(0).uniform(size=[60, 30, 12])
    with pytest.raises(TfrawError, match="`inputs=pictures` or `inputs=sequences`"):
        load_dataset((x, LABELS))
    assert load_dataset((x, LABELS), inputs="sequences").preprocessing.shape == (30, 12)


def test_max_examples_samples_the_whole_of_a_sorted_stream():
    n = np.arange(9000)
    stream = tf.data.Dataset.from_tensor_slices((n[:, None] / 2, n // 3000))
    counts = Counter(label for _, label in contents(load_dataset(stream, max_examples=300)))
    assert (counts.total(), len(counts)) == (300, 3)
    assert min(counts.values()) > 75


def test_mixed_sizes_are_brought_to_one_and_an_unreadable_image_is_named(tmp_path):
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
        ((IMAGES, np.arange(60)), "measurements"),
        ((np.where(IMAGES == 255, np.nan, 0), LABELS), "NaN"),
        (IMAGES, "expected .inputs, labels."),
        ({"training data": (IMAGES, LABELS)}, "expected train"),
        (MNIST_FOLDER / "t10k-labels-idx1-ubyte.gz", "unpack it"),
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
    folder = write_images(tmp_path, np.zeros([8, 4, 4], np.uint8), ["cat", "dog"] * 4)
    os.rename(os.fsencode(folder / "dog"), os.fsencode(folder) + "/猫".encode())
    script = (
        "import sys, tfraw; print(ascii(tfraw.load_dataset(sys.argv[1]).preprocessing.classes))"
    )
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output(
        [sys.executable, "-c", script, folder], env=environment, cwd=ROOT
    )
    assert output.decode().strip() == ascii(("cat", "猫"))
