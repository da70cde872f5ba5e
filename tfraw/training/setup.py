"""Everything that can be decided before TensorFlow is needed: settings, folder and data.

So a mistake in any of them is reported at once.
"""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tfraw import extras
from tfraw.config import recipes
from tfraw.config.overrides import complete, for_trained_weights, names_a_network, resolve, steps_of
from tfraw.config.settings import (
    PULLED,
    STEP,
    Settings,
    check_names,
    is_custom,
    is_stand_in,
    stand_in,
)
from tfraw.custom_code import load_from_file
from tfraw.data import loading
from tfraw.data.dataset import Dataset, Preprocessing
from tfraw.errors import TfrawError
from tfraw.runs import reloading
from tfraw.runs.folder import RUNS, RunFolder
from tfraw.tasks import TASKS
from tfraw.training import fine_tuning, resuming
from tfraw.training.distributed import workers


@dataclass(frozen=True)
class Setup:
    """A run that is ready to start. `custom` has the user's model, optimizer, task and step."""

    settings: Settings
    dataset: Dataset
    custom: dict[str, Any] = field(default_factory=dict)
    folder: RunFolder | None = None  # None for a new one under runs/
    resumes: bool = False


def prepare(
    run_dir: str | os.PathLike[str] | None = None, resume: bool = False, **overrides: Any
) -> Setup:
    """Check the arguments of `train`, and load the data."""
    given, custom = separate(overrides)
    folder = None if run_dir is None else RunFolder(run_dir)
    if resume and folder is None:
        raise TfrawError("`resume` needs the `run_dir` of the run to go on with")
    # A run that was killed before it wrote anything starts over, if its command is repeated.
    if folder and resume and (folder.holds_run or not {"model", "layers"} & set(given)):
        setup = _resumed_run(folder, given, custom)
    else:
        _require_writable(folder, given.get("strategy"), is_new=True)
        setup = replace(new_run(given, custom), folder=folder)
    if setup.settings.tensorboard:
        extras.require("tensorboard")
    return setup


def new_run(given: dict[str, Any], custom: dict[str, Any]) -> Setup:
    """The recipe, the flags, the data, and then what depends on the data."""
    source = RunFolder(given["init_from"]).read_config() if "init_from" in given else None
    if source:
        given = fine_tuning.inherited(source, given)
    elif given.get("model") in recipes.PUBLISHED or set(PULLED) & set(given):
        raise TfrawError(
            "a published network comes from pull, as in: pull openai-community/gpt2. Then name "
            "the run that it writes, or train on with `init_from`"
        )
    settings = resolve(**given) if names_a_network(given) else None
    like = source.preprocessing if source else None
    load = functools.partial(fine_tuning.load, like=like) if like else loading.load
    dataset = _load(settings or Settings(**given), custom, load, like)
    data = dataset.preprocessing
    if settings is None or (data.kind == "characters" and not {"model", "layers"} & set(given)):
        model = "autoencoder" if data.task.labels_are_inputs else recipes.SUITED[data.kind]
        settings = resolve(**given, model=model)
    settings = replace(settings, task=settings.task or data.task.name)
    settings = complete(settings, given, len(dataset.train), data.is_digits, bool(data.classes))
    _require_suitable(settings, data)
    if source:
        if not fine_tuning.needs_new_output(source.preprocessing, data):
            settings = for_trained_weights(settings, given)
        dataset = fine_tuning.with_notes(dataset, source)
        dataset = fine_tuning.with_unseen_splits(dataset, RunFolder(given["init_from"]), source)
    return Setup(settings, dataset, custom)


def _resumed_run(folder: RunFolder, given: dict[str, Any], custom: dict[str, Any]) -> Setup:
    config = folder.read_config()
    if not config.settings.has_data:
        raise TfrawError(f"this network was pulled; to train it, use `init_from={folder.path}`")
    settings = resuming.resumed_settings(config.settings, given)
    _require_writable(folder, settings.strategy, is_new=False)
    require_custom_code(config.settings, custom)
    for name in ("dataset", "optimizer"):
        if is_stand_in(getattr(settings, name)) and name not in custom:
            raise TfrawError(f"this run's {name} was passed from Python; pass it again, as {name}=")
    dataset = _load(settings, custom, functools.partial(reloading.load, folder, config))
    settings = replace(settings, steps=steps_of(settings, len(dataset.train)))
    resuming.check_resumable(config, settings, dataset)
    return Setup(settings, dataset, custom, folder, resumes=True)


def separate(overrides: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Settings that can be written down, and the custom objects that some of them stand for."""
    check_names(overrides)
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in overrides.items()
        if value is not None
    }
    if not (callable(step := given.get("step", "")) or isinstance(step, str)):
        STEP.check("step", step)
    objects = {
        name: given[name]
        for name in ("model", "dataset", "optimizer", "task", "step")
        if not isinstance(given.get(name, ""), str)
    }
    given.update({name: stand_in(thing) for name, thing in objects.items()})
    objects |= {n: given[n] for n in ("model", "task", "step") if ".py:" in given.get(n, "")}
    if isinstance(given.get("target_class"), int):
        given["target_class"] = str(given["target_class"])
    # Paths become absolute, so that the run finds them again from any directory.
    for name in ("dataset", "data_dir", "init_from"):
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


def _require_writable(folder: RunFolder | None, strategy: str | None, is_new: bool) -> None:
    if strategy != "multi_worker" or workers.from_environment().is_chief:
        (folder or RunFolder(RUNS)).require_writable()
        if folder and is_new:
            folder.require_vacant()


def _load(
    settings: Settings,
    custom: dict[str, Any],
    load: Callable[[Settings, Any], Dataset],
    like: Preprocessing | None = None,
) -> Dataset:
    """Data from Python is taken out of `custom`. `like` is the encoding of `init_from`."""
    dataset, task = custom.pop("dataset", None), custom.get("task")
    task = load_from_file(task, "task") if isinstance(task, str) else task
    if task and not (isinstance(task, type) and issubclass(task, tuple(TASKS.values()))):
        raise TfrawError("`task` must be a name, or a subclass of one of tfraw.tasks")
    name = getattr(task, "name", settings.task)
    if not isinstance(dataset, Dataset):
        return load(replace(settings, task=name), dataset)
    data = dataset.preprocessing
    if like and not replace(data, task=like.task).encodes_like(like):
        raise TfrawError(
            "this Dataset is not encoded as `init_from`'s was; pass its arrays or path"
        )
    if name not in (None, data.task.name):
        raise TfrawError(f"this Dataset was loaded to {data.task.name}; load it with task={name!r}")
    return dataset


def _require_suitable(settings: Settings, data: Preprocessing) -> None:
    if settings.shift and settings.shift >= (side := min(data.shape[:2])):
        raise TfrawError(
            f"`shift={settings.shift:g}` can move an image out of its {side} pixels; lower it"
        )
    if settings.sizes and data.task.labels_are_inputs:
        raise TfrawError(f"{settings.model} cannot draw an image; drop `task`")
    if settings.layers or settings.sizes or is_custom(settings.model):  # building finds a mismatch
        return
    reads_text = bool(recipes.RECIPES[settings.model].reads)
    if data.is_text != reads_text or (settings.filters and len(data.shape) != 3):
        raise TfrawError(
            f"{settings.model} cannot read {data.kind}, which {settings.dataset} holds; "
            f"try `model={recipes.SUITED[data.kind]}`"
        )
