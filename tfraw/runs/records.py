"""What a run writes down: its configuration, its rows of metrics, and its result."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tfraw.config.overrides import check_saved
from tfraw.config.settings import Settings
from tfraw.data.dataset import SPLITS, Preprocessing
from tfraw.runs.migration import FORMAT_VERSION
from tfraw.tasks import TASKS

_Format = Annotated[int, msgspec.Meta(ge=1, le=FORMAT_VERSION)]
_Fingerprint = Annotated[str, msgspec.Meta(pattern=r"^[1-9]\d* examples")]


@dataclass(frozen=True)
class Config:
    """config.json: all that it takes to rebuild the model and its preprocessing."""

    settings: Settings
    preprocessing: Preprocessing
    fingerprints: Mapping[str, str]  # of each split, to notice changed data
    versions: Mapping[str, str]
    first_format: int = FORMAT_VERSION  # that it was begun in, whatever has resumed it since

    def examples(self, split: str) -> int:
        return int(self.fingerprints[split].split()[0])

    def to_json(self) -> dict[str, Any]:
        preprocessing = asdict(self.preprocessing)
        targets = {"task": self.preprocessing.task.name, **preprocessing.pop("task")}
        del targets["smoothing"]
        return {
            "format_version": FORMAT_VERSION,
            "first_format": self.first_format,
            **asdict(self.settings),
            "classes": targets.pop("classes"),
            "targets": targets,
            "preprocessing": preprocessing,
            "fingerprints": dict(self.fingerprints),
            "versions": dict(self.versions),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Config:
        """Anyone can edit the file, so every value is checked."""
        settings = Settings(**{each.name: document[each.name] for each in fields(Settings)})
        check_saved(settings)
        targets = {**document["targets"], "classes": document["classes"]}
        task = msgspec.convert(targets, TASKS[targets["task"]])
        encoding = {
            each.name: msgspec.convert(document["preprocessing"][each.name], each.type)
            for each in fields(Preprocessing)
            if each.name != "task"
        }
        splits = SPLITS if settings.has_data else ()
        fingerprints = {name: document["fingerprints"][name] for name in splits}
        return cls(
            settings,
            Preprocessing(task=task, **encoding),
            msgspec.convert(fingerprints, dict[str, _Fingerprint]),
            msgspec.convert(document["versions"], dict[str, str]),
            msgspec.convert(document["first_format"], _Format),
        )


@dataclass(frozen=True)
class Progress:
    step: int


@dataclass(frozen=True)
class Validation:
    """A row of metrics.csv. Training figures are means since the row before; step 0 has none."""

    step: int
    train_loss: float | None = None
    validation_loss: float | None = None
    learning_rate: float | None = None
    seconds: float = 0.0
    train_accuracy: float | None = None
    validation_accuracy: float | None = None
    train_rmse: float | None = None
    validation_rmse: float | None = None
    scalars: dict[str, float | None] = field(default_factory=dict)  # the others of a custom step

    @classmethod
    def of(cls, cells: Mapping[str, Any]) -> Validation:
        """From values, or their texts, by the names of their columns."""
        known = {each.name for each in fields(cls)} - {"scalars"}
        scalars = {name: cell for name, cell in cells.items() if name not in known}
        return msgspec.convert({**cells, "scalars": scalars}, cls, strict=False)

    def cells(self) -> dict[str, Any]:
        values = asdict(self)
        return values.pop("scalars") | values


@dataclass(frozen=True)
class LayerRow:
    """A row of layers.csv: one variable, in the last step before a validation."""

    step: int
    variable: str
    weight_norm: float
    gradient_norm: float | None
    update_ratio: float | None  # the norm of that step's change, over the norm of the weights

    @classmethod
    def of(cls, cells: Mapping[str, Any]) -> LayerRow:
        return msgspec.convert(cells, cls, strict=False)


@dataclass(frozen=True)
class Result:
    """result.json. The figures are of the whole validation and test sets, in the task's metric."""

    run_dir: Path = field(compare=False)
    steps: int
    parameters: int
    train_seconds: float
    step_ms: float
    validation_loss: float | None = None  # a custom step's model may have no scores
    test_loss: float | None = None
    scalars: dict[str, float | None] | None = None  # a custom step's, as they were last logged
    task: str | None = None  # like the baseline, it is missing from format 1
    validation_accuracy: float | None = None
    test_accuracy: float | None = None
    baseline_accuracy: float | None = None  # of always naming the commonest training class
    validation_rmse: float | None = None
    test_rmse: float | None = None
    baseline_rmse: float | None = None  # of always predicting the training mean
    test_r2: float | None = None
    test_examples: int | None = None
    test_interval: tuple[float, float] | None = None  # of the test metric, with 95% confidence
    test_trained_on: float | None = None  # the share of the test inputs that training had too
    best_step: int | None = None  # with `patience`, the step whose weights were kept
    test_precision: float | None = None  # with `target_class`, of that class
    test_recall: float | None = None
    # Only in the process that trained it: a custom model's class, its task and its step.
    custom_code: Any = field(default=None, compare=False, repr=False)

    def to_json(self) -> dict[str, Any]:
        """The folder's own path is left out, so that the folder can move."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        return {name: value for name, value in values.items() if value is not None}

    def __fspath__(self) -> str:
        """A result can stand wherever its run folder is asked for."""
        return str(self.run_dir)
