"""Everything that can be settled before TensorFlow is needed: settings, folder and data.

So a mistake in any of them is reported at once.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from tfraw import extras
from tfraw.config import recipes
from tfraw.config.overrides import adapted, for_its_length, resolve
from tfraw.config.plan import plan, require_memory
from tfraw.config.settings import Settings, check_names, is_custom, is_stand_in, stand_in
from tfraw.custom_code import load_from_file
from tfraw.data.dataset import Dataset, Preprocessing
from tfraw.data.loading import load
from tfraw.errors import TfrawError
from tfraw.runs.folder import RUNS, RunFolder
from tfraw.runs.records import Config
from tfraw.tasks import TASKS
from tfraw.training import fine_tuning
from tfraw.training.distributed import workers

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


@dataclass(frozen=True)
class Setup:
    """A run that is ready to start. `own` has the user's model, optimizer and task, if any."""

    settings: Settings
    dataset: Dataset
    folder: RunFolder | None = None  # None for a new one under runs/
    resumes: bool = False
    own: dict[str, Any] = field(default_factory=dict)


def prepare(
    run_dir: str | os.PathLike[str] | None = None, resume: bool = False, **overrides: Any
) -> Setup:
    """Check the arguments of `train`, and load the data."""
    check_names(overrides)
    given, objects = separate(overrides)
    folder = None if run_dir is None else RunFolder(run_dir)
    if resume and folder is None:
        raise TfrawError("`resume` needs the `run_dir` of the run to go on with")
    # A run that was killed before it wrote anything starts over, if its command is repeated.
    starts_over = folder and not folder.holds_run and ("model" in given or "layers" in given)
    config = folder.read_config() if folder and resume and not starts_over else None
    source = None
    if "init_from" in given and not config:
        source = RunFolder(given["init_from"]).read_config()
        given = fine_tuning.inherited(source, given)
    settings = _resumed(config.settings, given) if config else resolve(**given)

    if settings.strategy != "multi_worker" or workers.from_environment().is_chief:
        (folder or RunFolder(RUNS)).require_writable()
        if folder and not config:
            folder.require_vacant()
    if config:
        require_custom_code(config.settings, objects)
    for name in ("dataset", "optimizer"):
        if is_stand_in(getattr(settings, name)) and name not in objects:
            raise TfrawError(f"this run's {name} was passed from Python; pass it again, as {name}=")

    if settings.tensorboard:
        extras.require("tensorboard")

    like = config or source
    settings, dataset = with_data(
        settings, given, objects, like.preprocessing if like else None, is_new=not config
    )
    if source:
        dataset = fine_tuning.with_notes(dataset, source)
        dataset = fine_tuning.with_unseen_splits(dataset, RunFolder(given["init_from"]), source)
    is_one_dot = (settings.steps or 0) <= (settings.validate_every or 0)
    if is_one_dot and not (config or settings.patience or "validate_every" in given):
        settings = replace(settings, validate_every=math.ceil((settings.steps or 0) / 5))
    if config:
        _check_resumable(config, settings, dataset)
    elif settings.shift and settings.shift >= (side := min(dataset.preprocessing.shape[:2])):
        raise TfrawError(
            f"`shift={settings.shift:g}` can move a picture out of its {side} pixels; lower it"
        )
    return Setup(settings, dataset, folder, bool(config), objects)


def separate(overrides: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Settings that can be written down, and the user's own objects that some of them stand for."""
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in overrides.items()
        if value is not None
    }
    objects = {
        name: given[name]
        for name in ("model", "dataset", "optimizer", "task")
        if not isinstance(given.get(name, ""), str)
    }
    given.update({name: stand_in(thing) for name, thing in objects.items()})
    objects |= {name: given[name] for name in ("model", "task") if ".py:" in given.get(name, "")}
    if isinstance(given.get("target_class"), int):
        given["target_class"] = str(given["target_class"])
    for name in (
        "dataset",
        "data_dir",
        "init_from",
    ):  # so that the run finds them again from any directory
        place = given.get(name)
        may_be_a_path = isinstance(place, str) and place not in ("mnist", "")
        if may_be_a_path and os.path.exists(path := os.path.expanduser(given[name])):
            given[name] = str(Path(path).resolve())
    return given, objects


def require_custom_code(settings: Settings, objects: Mapping[str, Any]) -> None:
    """A run's custom model and task must be named again, since no file of a run is ever run."""
    for name in ("model", "task"):
        if is_custom(saved := getattr(settings, name)) and name not in objects:
            example = saved if ".py:" in saved else f"FILE.py:{_class_name(saved)}"
            raise TfrawError(
                f"this run has a custom {name}, and tfraw runs no code unless you name it; "
                f"add `{name}={example}`, or from Python pass it as it was passed then"
            )
        if not is_custom(saved) and name in objects:
            raise TfrawError(f"this run's {name} is {saved}, not a custom one; drop `{name}`")
    # A model that computes something else is found out by its outputs, but a loss is not.
    if "task" in objects:
        given = _class_name(separate({"task": objects["task"]})[0]["task"])
        if given != (saved := _class_name(str(settings.task))):
            raise TfrawError(f"this run's task is {saved}, not {given}; name that as `task`")


def _class_name(name: str) -> str:
    return name.strip("<>").rpartition(":")[2]


def with_data(
    settings: Settings,
    given: dict[str, Any],
    own: dict[str, Any],
    like: Preprocessing | None = None,
    is_new: bool = True,
) -> tuple[Settings, Dataset]:
    """Load the data, which is taken out of `own`, and settle all that depends on it.

    `like` is the encoding of the run that is fine-tuned, or resumed with its settings settled.
    """
    dataset, task = own.pop("dataset", None), own.get("task")
    if isinstance(task, str):
        task = load_from_file(task, "task")
    if task and not (isinstance(task, type) and issubclass(task, tuple(TASKS.values()))):
        raise TfrawError("`task` must be a name, or a subclass of one of tfraw.tasks")
    name = getattr(task, "name", settings.task)
    is_open = not (like or {"model", "layers", "filters", "hidden", "activation"} & set(given))
    if not isinstance(dataset, Dataset):
        reading = replace(settings, model="stack", filters=None) if is_open else settings
        dataset = load(replace(reading, task=name), dataset, like, new_labels=bool(like) and is_new)
    elif like and is_new and not replace(dataset.preprocessing, task=like.task).encodes_like(like):
        raise TfrawError(
            "this Dataset is not encoded as `init_from`'s was; pass its arrays or path"
        )
    data = dataset.preprocessing
    if name not in (None, data.task.name):
        raise TfrawError(f"this Dataset was loaded to {data.task.name}; load it with task={name!r}")
    if is_open:
        model = "autoencoder" if data.task.labels_are_inputs else recipes.SUITED[data.kind]
        settings = resolve(**given, model=model)
    if is_new:
        settings = adapted(settings, given, len(dataset.train), data.is_digits)
    if not data.classes:
        if given.get("label_smoothing"):
            raise TfrawError("`label_smoothing` is for classes, and these labels are measurements")
        settings = replace(settings, label_smoothing=0.0)
    _require_suitable(settings, data)
    settings = replace(settings, task=settings.task or data.task.name)
    settings = _in_steps(settings, given, len(dataset.train))
    return for_its_length(settings, given) if is_new else settings, dataset


def _require_suitable(settings: Settings, data: Preprocessing) -> None:
    """Whether the network suits the data and the machine. It is all on paper, and takes no time."""
    if (layers := recipes.layers_of(settings)) is None:  # a user's own module has no plan
        return
    reads_text = layers.startswith("embedding")
    if not settings.layers and (
        data.is_text != reads_text or (settings.filters and len(data.shape) != 3)
    ):
        raise TfrawError(
            f"{settings.model} cannot read {data.kind}, which {settings.dataset} holds; "
            f"try `model={recipes.SUITED[data.kind]}`"
        )
    planned = plan(layers, data.shape, data.task.output_shape, len(data.vocabulary))
    require_memory(planned, settings.batch_size)


def _in_steps(settings: Settings, given: dict[str, Any], examples: int) -> Settings:
    """The settings with every length that was given in epochs worked out in steps."""
    epoch = examples / settings.batch_size
    steps = settings.steps or math.ceil((settings.epochs or 1) * epoch)
    if (settings.warmup_steps or 0) >= steps and settings.schedule != "constant":
        if "warmup_steps" in given:
            raise TfrawError(
                f"`warmup_steps={settings.warmup_steps}` leaves none of the {steps:,} steps for "
                "the schedule; lower it"
            )
        settings = replace(settings, warmup_steps=None)  # the recipe's, for a longer run
    return replace(
        settings, steps=steps, validate_every=settings.validate_every or math.ceil(epoch)
    )


def fixed_settings(settings: Settings) -> dict[str, Any]:
    """Those that decide what a run computes, and so must be the same when it resumes."""
    fixed = {name: value for name, value in asdict(settings).items() if name not in _MAY_CHANGE}
    for name in ("model", "task"):  # the file of a custom one may move
        fixed[name] = "custom" if is_custom(fixed[name]) else fixed[name]
    return fixed | {"validate_every": settings.validate_every if settings.patience else None}


def _resumed(saved: Settings, given: dict[str, Any]) -> Settings:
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


def _check_resumable(config: Config, settings: Settings, dataset: Dataset) -> None:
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
