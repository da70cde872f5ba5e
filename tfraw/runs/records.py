"""What a run writes down: its configuration, its rows of metrics, and its result."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tfraw.config import recipes
from tfraw.config.settings import Settings
from tfraw.data.dataset import SPLITS, Preprocessing

FORMAT_VERSION = 1
_Fingerprint = Annotated[str, msgspec.Meta(pattern=r"^[1-9]\d* examples")]


@dataclass(frozen=True)
class Config:
    """config.json: all that it takes to rebuild the model and its preprocessing."""

    settings: Settings
    preprocessing: Preprocessing
    fingerprints: Mapping[str, str]  # of each split, to notice changed data
    versions: Mapping[str, str]

    def examples(self, split: str) -> int:
        return int(self.fingerprints[split].split()[0])

    def to_json(self) -> dict[str, Any]:
        preprocessing = asdict(self.preprocessing)
        return {
            "format_version": FORMAT_VERSION,
            **asdict(self.settings),
            "classes": preprocessing.pop("classes"),
            "preprocessing": preprocessing,
            "fingerprints": dict(self.fingerprints),
            "versions": dict(self.versions),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Config":
        """Anyone can edit the file, so every value is checked."""
        settings = Settings(**{each.name: document[each.name] for each in fields(Settings)})
        recipes.check_saved(settings)
        encoding = {**document["preprocessing"], "classes": document["classes"]}
        fingerprints = {name: document["fingerprints"][name] for name in SPLITS}
        return cls(
            settings,
            msgspec.convert(encoding, Preprocessing),
            msgspec.convert(fingerprints, dict[str, _Fingerprint]),
            msgspec.convert(document["versions"], dict[str, str]),
        )


@dataclass(frozen=True)
class Validation:
    """A row of metrics.csv. Training figures are means since the row before; step 0 has none."""

    step: int
    train_loss: float | None
    train_accuracy: float | None
    validation_loss: float
    validation_accuracy: float
    learning_rate: float
    seconds: float


@dataclass(frozen=True)
class LayerRow:
    """A row of layers.csv: one variable, in the last step before a validation."""

    step: int
    variable: str
    weight_norm: float
    gradient_norm: float | None
    update_ratio: float | None  # the norm of that step's change, over the norm of the weights


@dataclass(frozen=True)
class Result:
    """result.json. Accuracies are fractions, of the whole validation and test sets."""

    run_dir: Path = field(compare=False)
    steps: int
    parameters: int
    validation_accuracy: float
    validation_loss: float
    test_accuracy: float
    test_loss: float
    train_seconds: float
    step_ms: float
    best_step: int | None = None  # with `patience`, the step whose weights were kept
    test_precision: float | None = None  # with `target_class`, of that class
    test_recall: float | None = None

    def to_json(self) -> dict[str, Any]:
        """The folder's own path is left out, so that the folder can move."""
        return {k: v for k, v in asdict(self).items() if v is not None and k != "run_dir"}

    def __fspath__(self) -> str:
        """A result can stand wherever its run folder is asked for."""
        return str(self.run_dir)
