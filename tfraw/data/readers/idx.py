"""The IDX format: the MNIST that ships with tfraw, and any folder of such files."""

import gzip
import re
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from tfraw.data import splitting
from tfraw.data.dataset import Examples, Request, Source
from tfraw.data.readers import arrays, binary, emnist, labels
from tfraw.errors import TfrawError, listed
from tfraw.tasks import Classify

MNIST_FOLDER = Path(__file__).parents[1] / "mnist"
_VALIDATION = 5000  # the first training images, by the convention of TensorFlow's tutorials
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(r"(.*?)([a-z0-9]+)[-_.](image|label)s?([-_.]?(idx\d?|u?byte|int))+(\.gz)?")


def read_mnist(request: Request) -> Source:
    train, test = (
        Examples(
            read_file(MNIST_FOLDER / f"{name}-images-idx3-ubyte.gz")[..., None],
            Classify.read_labels(read_file(MNIST_FOLDER / f"{name}-labels-idx1-ubyte.gz")),
        )
        for name in ("train", "t10k")
    )
    splits = {
        "train": train.take(slice(_VALIDATION, None)),
        "validation": train.take(slice(_VALIDATION)),
        "test": test,
    }
    return arrays.as_source(splits, request, "pictures")


def read_folder(folder: Path, request: Request) -> Source | None:
    """The IDX files in a folder or just below it, or None if there are none."""
    files: dict[tuple[str, str], Path] = {}
    sets = set()
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")], reverse=True):
        found = _NAME.fullmatch(path.name.lower())
        if not found or not path.is_file() or path.name.startswith("."):
            continue
        if split := splitting.split_named(found[2]):
            files[split, found[3]] = path  # of a file and its archive, the unpacked one wins
            sets.add(found[1].rstrip("-_."))
    if not files:
        return None
    if len(sets) > 1:
        raise TfrawError(
            f"{folder} holds several IDX sets ({listed(sorted(sets))}); "
            "put one in a folder of its own"
        )
    for split in {"train", *(split for split, _ in files)}:
        for part in ("image", "label"):
            if (split, part) not in files:
                raise TfrawError(
                    f"{folder} has IDX files, but none with the {split} {part}s, such as "
                    f"{split}-{part}s-idx-ubyte"
                )

    splits = {}
    for split in sorted({split for split, _ in files}):
        y = labels.read(read_file(files[split, "label"]), request)
        keep = splitting.kept(y, request.settings)
        splits[split] = Examples(read_file(files[split, "image"], keep), y[keep])
    source, name = arrays.as_source(splits, request), sets.pop()
    if name.startswith("emnist-"):
        return emnist.upright(source, name.removeprefix("emnist-"))
    return source


def read_file(path: Path, keep: np.ndarray | None = None) -> Any:
    """An IDX file is two zero bytes, a type, a rank, that many big-endian sizes, and the values."""
    with binary.unpacking(path), path.open("rb") as file:
        # Browsers unpack downloads and keep the name, so the name does not tell.
        stream = cast(IO[bytes], gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file)  # noqa: SIM115
        magic = stream.read(4)
        if (
            len(magic) < 4
            or magic[:2] != b"\0\0"
            or magic[2] not in _TYPES
            or not 1 <= magic[3] <= 4
        ):
            raise TfrawError(
                f"{path} is not an IDX file: it starts with {magic!r}; "
                "a failed download often leaves a web page"
            )
        shape = tuple(np.frombuffer(stream.read(4 * magic[3]), ">u4", count=magic[3]).tolist())
        return binary.read_array(
            stream, str(path), path.stat().st_size, shape, np.dtype(_TYPES[magic[2]]), path, keep
        )
