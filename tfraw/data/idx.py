"""The IDX format, and the MNIST that ships in it."""

import gzip
from pathlib import Path

import numpy as np

from tfraw.data.dataset import Examples, Source

MNIST_FOLDER = Path(__file__).with_name("mnist")
_VALIDATION = 5000  # the first training images, by the convention of TensorFlow's tutorials


def read_mnist() -> Source:
    train, test = (
        Examples(
            _read(MNIST_FOLDER / f"{name}-images-idx3-ubyte.gz")[..., None],
            _read(MNIST_FOLDER / f"{name}-labels-idx1-ubyte.gz").astype(str),
        )
        for name in ("train", "t10k")
    )
    splits = {
        "train": train.take(slice(_VALIDATION, None)),
        "validation": train.take(slice(_VALIDATION)),
        "test": test,
    }
    return Source("pictures", splits, is_digits=True)


def _read(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    rank = content[3]
    shape = np.frombuffer(content, ">u4", count=rank, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * rank).reshape(shape)
