"""A data set before and after it is encoded, and the encoding that a run keeps."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfraw.config.settings import Settings
from tfraw.errors import TfrawError

PADDING, UNKNOWN = "<padding>", "<unknown>"  # token ids 0 and 1
SPLITS = ("train", "validation", "test")
NO_TARGET = -1  # the target of a padded time step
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
    labels: np.ndarray  # of strings, spelt as the user wrote them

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
    classes: tuple[str, ...]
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
        if len(self.classes) < 2 or self.is_text != (len(self.vocabulary) > 2):
            raise TfrawError("there must be two or more classes, and a vocabulary for text alone")

    @property
    def is_text(self) -> bool:
        return self.kind in ("words", "characters")

    @property
    def every_step(self) -> bool:
        """Whether there is a target for each time step, rather than one for the example."""
        return self.kind == "characters"

    def made_up(self, count: int) -> "Split":
        """Random examples of the right form, for work that needs no real data."""
        random, shape = np.random.default_rng(count), (count, *self.shape)
        inputs: np.ndarray
        if self.is_text:
            inputs = random.integers(1, len(self.vocabulary), shape)
            if not self.every_step:
                inputs[1:] *= np.arange(shape[1]) < random.integers(shape[1], size=[count - 1, 1])
        else:
            inputs = self.mean + random.uniform(size=shape) * self.scale
        targets = random.integers(len(self.classes), size=shape if self.every_step else count)
        return Split(inputs.astype(self.dtype), targets.astype(np.int32))


@dataclass(frozen=True)
class Request:
    """What a reader is asked for. `like` is a trained run's, whose form the examples must take."""

    settings: Settings
    wanted: str | None = None  # the kind that the model needs, if it needs one
    like: Preprocessing | None = None
    finds_digits: bool = False  # whether picture files may be put into MNIST's form


@dataclass(frozen=True)
class Split:
    """Encoded examples. A target is a class's index: one an example, or one a time step."""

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
