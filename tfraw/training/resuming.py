"""What must be the same, and what may change, when a run resumes."""

from dataclasses import asdict, replace
from typing import Any

from tfraw.config.settings import Settings, is_custom
from tfraw.data.dataset import Dataset
from tfraw.errors import TfrawError
from tfraw.runs.records import Config

# These say where and for how long a run goes on, not what it computes. The data may move, because
# its fingerprints are checked.
_MAY_CHANGE = (
    "steps",
    "epochs",
    "strategy",
    "checkpoint_seconds",
    "tensorboard",
    "dataset",
    "data_dir",
)


def fixed_settings(settings: Settings) -> dict[str, Any]:
    """Those that decide what a run computes, and so must be the same when it resumes."""
    fixed = {name: value for name, value in asdict(settings).items() if name not in _MAY_CHANGE}
    for name in ("model", "task", "step"):  # the file of a custom one may move
        fixed[name] = "custom" if is_custom(fixed[name]) else fixed[name]
    return fixed | {"validate_every": settings.validate_every if settings.patience else None}


def resumed_settings(saved: Settings, given: dict[str, Any]) -> Settings:
    """The run's own settings, with the changes that a resumed run may make."""
    if "steps" in given and "epochs" in given:
        raise TfrawError("`steps` and `epochs` both set the length of the run; give one")
    length: dict[str, Any] = (
        {"steps": None, "epochs": None} if "steps" in given or "epochs" in given else {}
    )
    settings = replace(saved, **{**length, **given})
    before, after = fixed_settings(saved), fixed_settings(settings)
    for name in given:
        if before.get(name) != after.get(name):
            was, now = getattr(saved, name), getattr(settings, name)
            raise TfrawError(
                f"this run has `{name}={was}`, not {now}; "
                f"a resumed run keeps its settings, so drop `{name}` or start a new run"
            )
    return replace(settings, mode="graph") if settings.is_distributed else settings


def check_resumable(config: Config, settings: Settings, dataset: Dataset) -> None:
    was, now = config.settings.steps or 0, settings.steps or 0
    if now < was:
        raise TfrawError(
            f"this run is {was:,} steps long, and cannot be cut to {now:,}; "
            "drop `steps` and `epochs`"
        )
    if now > was and settings.schedule != "constant":
        raise TfrawError(
            f"this run's {settings.schedule} schedule was laid out for {was:,} steps, so a run of "
            f"{now:,} would have had other learning rates all along; start a new run"
        )
    if dataset.preprocessing.classes != config.preprocessing.classes:
        raise TfrawError(
            f"the classes in {settings.dataset} have changed since this run began; "
            "restore the data, or start a new run"
        )
    for name, split in dataset.splits.items():
        if (found := split.fingerprint()) != config.fingerprints[name]:
            raise TfrawError(
                f"the {name} split of {settings.dataset} has changed since this run began, from "
                f"{config.fingerprints[name]} to {found}; restore the data, or start a new run"
            )
    if not dataset.preprocessing.encodes_like(config.preprocessing):
        raise TfrawError(
            f"the vocabulary or columns of {settings.dataset} have changed since this run began; "
            "restore the data, or start a new run"
        )
