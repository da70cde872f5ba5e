"""Write examples in each format that tfraw reads."""

import gzip
import struct

import numpy as np
from PIL import Image


def idx_bytes(array):
    return (
        struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
        + array.astype(np.uint8).tobytes()
    )


def write_idx(
    folder, images, labels, names=("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")
):
    folder.mkdir(exist_ok=True)
    for name, array in zip(names, (images, labels), strict=True):
        content = idx_bytes(array)
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder


def write_table(path, rows, header=None, separator=","):
    lines = [separator.join(map(str, row)) for row in ([header] if header else []) + list(rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def write_images(folder, images, labels, suffix="png", mode=None):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).convert(mode).save(folder / str(label) / f"{number}.{suffix}")
    return folder


def contents(dataset):
    """Every (input, label) of a data set, in an order that depends on no format."""
    classes = dataset.preprocessing.classes
    return sorted(
        (x.tolist(), classes[y])
        for split in dataset.splits.values()
        for x, y in zip(split.inputs, split.targets, strict=True)
    )
