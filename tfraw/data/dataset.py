"""A data set before and after it is encoded, and the encoding that a run keeps."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfraw.config.settings import Settings
from tfraw.errors import TfrawError
from tfraw.tasks import Classify, Task

PADDING, UNKNOWN = "<padding>", "<unknown>"  # token ids 0 and 1
SPLITS = ("train", "validation", "test")
_FORMS = {  # of each kind of data: the axes of an example, and the types that it may be stored in
    "pictures": (3, ("uint8", "float32")),
    "features": (1, ("float32",)),
    "words": (1, ("int32",)),
    "characters": (1, ("int32",)),
}


@dataclass(frozen=True)
class Examples:
    """Examples as read: pictures [n, height, width, channels], features [n, k], or n texts."""

    inputs: np.ndarray  # texts are in an array of objects
    labels: np.ndarray  # as the task reads them: for classes, strings, spelt as they were written

    def take(self, rows: Any) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows])


@dataclass(frozen=True)
class Source:
    """What a reader found: "train", and "validation" and "test" if the source has them."""

    kind: str  # pictures, features or words
    splits: dict[str, Examples]
    notes: tuple[str, ...] = ()  # what the user should know about how it was read
    classes: tuple[str, ...] | None = None  # where the source itself gives their order
    columns: tuple[str, ...] = ()  # the names of a table's input columns


@dataclass(frozen=True)
class Preprocessing:
    """How inputs and labels become numbers. It is learnt from the training split alone.

    The model sees pictures and features as (stored value - mean) / scale, and text as token ids.
    """

    kind: str  # pictures, features, words or characters
    shape: tuple[int, ...]
    task: Task
    dtype: str = "uint8"  # of the stored inputs
    mean: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)
    vocabulary: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    is_digits: bool = False  # whether the pictures have MNIST's form

    def __post_init__(self) -> None:
        rank, dtypes = _FORMS.get(self.kind, (None, ()))
        if len(self.shape) != rank or min(self.shape) < 1 or self.dtype not in dtypes:
            raise TfrawError(f"{self.kind} cannot be {self.dtype} of shape {list(self.shape)}")
        if {len(self.mean), len(self.scale)} - {1, self.shape[-1]} or not all(self.scale):
            raise TfrawError("each feature needs a mean, and a scale other than 0")
        if self.is_text != (len(self.vocabulary) > 2):
            raise TfrawError("there must be a vocabulary for text, and for text alone")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @property
    def is_text(self) -> bool:
        return self.kind in ("words", "characters")

    def made_up(self, count: int) -> np.ndarray:
        """Random inputs of the right form, for work that needs no real data."""
        random, shape = np.random.default_rng(count), (count, *self.shape)
        if not self.is_text:
            return np.asarray(self.mean + random.uniform(size=shape) * self.scale, self.dtype)
        ids = random.integers(1, len(self.vocabulary), shape, np.int32)
        if self.kind == "words":
            ids[1:] *= np.arange(shape[1]) < random.integers(shape[1], size=[count - 1, 1])
        return ids

    def made_up_split(self, count: int) -> "Split":
        outputs = np.random.default_rng(0).random([count, *self.task.output_shape], np.float32)
        return Split(self.made_up(count), self.task.predict(outputs))


@dataclass(frozen=True)
class Request:
    """What a reader is asked for. `like` is a trained run's, whose form the examples must take."""

    settings: Settings
    wanted: str | None = None  # the kind that the model needs, if it needs one
    like: Preprocessing | None = None
    task: type[Task] = Classify
    finds_digits: bool = False  # whether picture files may be put into MNIST's form


@dataclass(frozen=True)
class Split:
    """Encoded examples. The targets are as the task encodes them."""

    inputs: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Any) -> "Split":
        return Split(self.inputs[rows], self.targets[rows])

    def sample(self, count: int | None) -> "Split":
        """A fixed subset, spread evenly, because real data is often sorted by label."""
        if count is None or count >= len(self):
            return self
        return self.take(np.arange(count) * len(self) // count)

    def fingerprint(self) -> str:
        inputs, targets = (np.ascontiguousarray(array) for array in (self.inputs, self.targets))
        checksum = zlib.crc32(targets.data, zlib.crc32(inputs.data))
        return f"{len(self)} examples, crc32 {checksum:08x}"


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split
    test: Split
    preprocessing: Preprocessing
    notes: tuple[str, ...] = ()

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: split.fingerprint() for name, split in self.splits.items()}
