"""A data set before and after it is encoded, and the encoding that a run keeps."""

import itertools
import unicodedata
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tfraw.config.settings import Settings
from tfraw.data import rows
from tfraw.data.encoders.subwords import Tokenizer
from tfraw.errors import TfrawError, TfrawWarning
from tfraw.tasks import Task

PADDING, UNKNOWN = "<padding>", "<unknown>"  # token ids 0 and 1
SPLITS = ("train", "validation", "test")
_FORMS = {  # of each kind of data: the axes of an example, and the types that it may be stored in
    "pictures": (3, ("uint8", "float32")),
    "features": (1, ("float32",)),
    "sequences": (2, ("float32",)),
    "words": (1, ("int32",)),
    "characters": (1, ("int32",)),
}


class Caution(str):
    """A note about examples that were passed over, or that the model cannot fully read.

    Training shows every note. `evaluate` and `predict` show only these.
    """

    __slots__ = ()


@dataclass(frozen=True)
class Examples:
    """Examples as they were read: an array, `Rows` on disk, a table's columns, or texts."""

    inputs: Any
    labels: np.ndarray  # strings for classes, spelt as they were written; [n, k] numbers otherwise
    times: np.ndarray | None = None  # of the rows of a table that has dates

    def take(self, chosen: Any) -> Examples:
        times = None if self.times is None else self.times[chosen]
        return Examples(rows.taken(self.inputs, chosen), self.labels[chosen], times)


@dataclass(frozen=True)
class TableForm:
    """What each column of the training table was. Without a header, their names are 1, 2, ..."""

    names: tuple[str, ...]
    has_header: bool
    labels: tuple[str, ...]  # several if they are one-hot
    id: str | None = None
    decimal_mark: str | None = None  # if the user gave it


@dataclass(frozen=True)
class Source:
    """What a reader found: "train", and "validation" and "test" if the source has them."""

    kind: str  # images, features, sequences or words
    splits: dict[str, Examples]
    notes: tuple[str, ...] = ()  # what the user should know about how it was read
    classes: tuple[str, ...] | None = None  # where the source itself gives their order
    columns: tuple[str, ...] = ()  # the names of a table's input columns
    table: TableForm | None = None
    origin: str = "array"  # of images: an array, a table or files
    planes: bool = False  # whether flat colour images are stored a colour at a time
    places: np.ndarray | None = None  # once it is split: see `splitting.Drawn`


@dataclass(frozen=True)
class Feature:
    """How a column of a table becomes numbers.

    A number, or a date in days since 1970, has `fill` for a missing value, and `offset` is taken
    from it. If it `marks_gaps`, a 1 follows for a missing value and a 0 otherwise. A word, in lower
    case unless it `keeps_case`, becomes a 1 among 0s: at its place in `categories`, or at one more
    place for any other.
    """

    fill: float = 0.0
    marks_gaps: bool = False
    categories: tuple[str, ...] = ()
    keeps_case: bool = False
    offset: float = 0.0
    is_date: bool = False

    def category_of(self, word: str) -> str:
        """Male, MALE and "male." are one category, as are 1 and 1.0; a and A are two."""
        if len(word := unicodedata.normalize("NFKC", word)) < 2:
            return word
        return (word if self.keeps_case else word.casefold()).removesuffix(".").removesuffix(".0")

    @property
    def width(self) -> int:
        return len(self.categories) + 1 + self.marks_gaps


@dataclass(frozen=True)
class Resizing:
    """How a published network wants its images brought to size."""

    shorter_side: int | None  # scale to this, and crop the centre; unset, stretch
    resample: int  # Pillow's number for the filter


@dataclass(frozen=True)
class Preprocessing:
    """How inputs and labels become numbers: fitted to the training split, then only applied.

    The model sees text as token ids, and all else as (stored value - mean) / scale.
    """

    kind: str  # one of `_FORMS`
    shape: tuple[int, ...]
    task: Task
    dtype: str = "uint8"  # of the stored inputs
    mean: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)
    offset: tuple[float, ...] = (0.0,)  # taken from an array's numbers before they are stored
    vocabulary: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # of a table, those that are inputs
    features: tuple[Feature, ...] = ()  # one for each of them
    table: TableForm | None = None
    is_digits: bool = False  # whether the images have MNIST's form
    pixel_range: tuple[float, float] | None = None  # black and white, in the training data
    pixel_source: str = "bytes"  # what that was: see `encoders.pixels`
    black: float = 0.0  # as it is stored
    planes: bool | None = False
    background: str | None = None  # behind transparency; unset, one that contrasts
    resizing: Resizing | None = None  # unset, images are stretched, bilinearly
    tokenizer: Tokenizer | None = None  # if there is one, `vocabulary` only shows its tokens

    def __post_init__(self) -> None:
        rank, dtypes = _FORMS.get(self.kind, (None, ()))
        if len(self.shape) != rank or min(self.shape) < 1 or self.dtype not in dtypes:
            raise TfrawError(f"{self.kind} cannot be {self.dtype} of shape {list(self.shape)}")
        if {len(self.mean), len(self.scale), len(self.offset)} - {1, self.shape[-1]} or not all(
            self.scale
        ):
            raise TfrawError("each feature needs a mean, and a scale other than 0")
        if self.is_text != (len(self.vocabulary) > 2):
            raise TfrawError("there must be a vocabulary for text, and for text alone")
        widths = [feature.width for feature in self.features]
        if widths and (len(widths), sum(widths)) != (len(self.columns), self.shape[0]):
            raise TfrawError("the features do not match the columns and the shape")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @property
    def is_text(self) -> bool:
        return self.kind in ("words", "characters")

    @property
    def span(self) -> float:
        """From black to white, as images are stored."""
        return 255.0 if self.dtype == "uint8" else self.scale[0]

    def encodes_like(self, other: Preprocessing) -> bool:
        """Whether stored examples mean the same to both."""
        names = (
            "kind",
            "shape",
            "dtype",
            "mean",
            "scale",
            "offset",
            "vocabulary",
            "features",
            "task",
        )
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def dummy_inputs(self, count: int) -> np.ndarray:
        """Random inputs of the right form, for work that needs no real data."""
        random, shape = np.random.default_rng(count), (count, *self.shape)
        if not self.is_text:
            is_images = self.kind == "pictures"
            low, span = (self.black, self.span) if is_images else (self.mean, self.scale)
            return np.asarray(low + random.uniform(size=shape) * span, self.dtype)
        ids = random.integers(1, len(self.vocabulary), shape, np.int32)
        if self.kind == "words":
            ids[1:] *= np.arange(shape[1]) < random.integers(shape[1], size=[count - 1, 1])
        return ids

    def dummy_split(self, count: int) -> Split:
        random, shape = np.random.default_rng(0), (1, *self.task.output_shape)
        targets = [self.task.predict(random.random(shape, np.float32)) for _ in range(count)]
        return Split(self.dummy_inputs(count), np.concatenate(targets))


@dataclass(frozen=True)
class Request:
    """What is known about the data before it is read."""

    settings: Settings
    kind: str | None = None  # that it must be
    hint: str | None = None  # the kind that the model suits, where the data could be either
    like: Preprocessing | None = None  # a trained run's, whose form the examples must take
    task: type[Task] | None = None
    finds_digits: bool = False  # whether image files may be put into MNIST's form
    asks: bool = True  # about what is ambiguous; a run has settled that for its own data
    folder: Path | None = None  # of the images that a table names; unset, the table's

    @classmethod
    def of_run(cls, data: Preprocessing, settings: Settings, as_is: bool = False) -> Request:
        """For a trained run. Unless `as_is`, a model of MNIST's digits gets them in its form."""
        finds_digits = data.is_digits and not as_is
        return cls(settings, data.kind, None, data, type(data.task), finds_digits)


@dataclass(frozen=True)
class Split:
    """Encoded examples. The targets are as the task encodes them."""

    inputs: Any  # an array, or `Rows` on disk
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.targets)

    def __iter__(self) -> Iterator[Any]:
        """So that `inputs, targets = split` works."""
        return iter((self.inputs, self.targets))

    def take(self, chosen: Any) -> Split:
        return Split(self.inputs[chosen], self.targets[chosen])

    def sample(self, count: int | None) -> Split:
        """A fixed subset, spread evenly, because real data is often sorted by label."""
        if count is None or count >= len(self):
            return self
        return self.take(np.arange(count) * len(self) // count)

    def checksums(self) -> np.ndarray:
        """A 64-bit number for each example's input."""
        chunks = map(np.ascontiguousarray, rows.chunks(self.inputs))
        numbers = (zlib.crc32(row) << 32 | zlib.adler32(row) for chunk in chunks for row in chunk)
        return np.fromiter(numbers, np.uint64, len(self))

    def fingerprint(self) -> str:
        checksum = 0
        for part in itertools.chain(rows.chunks(self.inputs), [self.targets]):
            checksum = zlib.crc32(np.ascontiguousarray(part).data, checksum)
        return f"{len(self)} examples, crc32 {checksum:08x}"


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split
    test: Split
    preprocessing: Preprocessing
    notes: tuple[str, ...] = ()
    places: np.ndarray | None = field(default=None, repr=False)  # see `splitting.Drawn`

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    def announce(self) -> None:
        """Show how the data was read, where no command line does."""
        if self.notes:
            warnings.warn("\n  ".join(["in the data:", *self.notes]), TfrawWarning, stacklevel=3)

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: split.fingerprint() for name, split in self.splits.items()}
