"""Start from another run: what a new run inherits from it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tfraw.config.settings import PULLED, Settings, is_custom, is_stand_in
from tfraw.data import loading, rows
from tfraw.data.dataset import Dataset, Preprocessing, Request, Source, Split
from tfraw.data.encoders import pixels
from tfraw.data.readers import sources
from tfraw.errors import TfrawError
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Config
from tfraw.tasks import TASKS, Task

_NETWORK = ("model", "layers", "activation", "hidden", "filters", "blocks", "heads", *PULLED)
_ENCODING = ("image_size", "pixel_range", "max_length", "vocabulary_size", "byte_pairs", "inputs")
_COLUMNS = ("text_column", "ignore_columns", "keep_columns")
_MOST_SEEN = 0.01  # of a held-out split; real data sets hold a few copies
_SHORTEST_PASSAGE = 40  # characters; shorter phrases recur in any text


def inherited(source: Config, given: dict[str, Any]) -> dict[str, Any]:
    """What was given, with the network of the run in `init_from`, and its seed and task."""
    old = source.settings
    if is_custom(old.model) and not is_custom(given.get("model", "")):
        raise TfrawError(f"{given['init_from']} trained a custom model; give it again, as `model`")
    fixed = {name: getattr(old, name) for name in (*_NETWORK, *_ENCODING, *_COLUMNS)}
    if is_custom(old.model):
        del fixed["model"]
    for name, value in fixed.items():
        if given.get(name, value) != value:
            or_pull = ", or give it to pull" if old.sizes and name == "max_length" else ""
            raise TfrawError(
                f"`init_from` decides the network and its inputs; drop `{name}`{or_pull}"
            )
    if "dataset" not in given and old.dataset != "mnist":
        raise TfrawError("`init_from` needs the `dataset` to go on learning from")
    is_same_data = given.get("dataset") == old.dataset != "mnist" and not is_stand_in(old.dataset)
    if is_same_data and given.get("seed", old.seed) != old.seed:
        raise TfrawError(
            "another `seed` may split the same data another way, and test on examples that "
            f"{given['init_from']} was trained on; drop it"
        )
    defaults = {name: fixed.get(name) for name in (*_NETWORK, "max_length")}
    defaults |= {"seed": old.seed, "task": None if is_custom(old.task) else old.task}
    return {name: value for name, value in (defaults | given).items() if value is not None}


def load(settings: Settings, in_memory: Any, like: Preprocessing) -> Dataset:
    """New data for an old network: its inputs are encoded as before, and its labels afresh."""
    request = Request.of_run(like, settings, as_is=True)
    if settings.task:
        loading.require_task_suits(TASKS[settings.task], like.kind, settings)
        request = replace(request, task=TASKS[settings.task])
    if like.kind == "characters":
        return loading.load_characters(settings, like)
    if not like.is_text and sources.is_corpus(settings):
        raise TfrawError(f"the model reads {like.kind}, and {settings.dataset} is a text")
    source = loading.read(request, in_memory)
    is_digits = like.is_digits and _are_digits_too(source, like)
    if is_digits and source.origin == "files":
        source = loading.read(replace(request, finds_digits=True), in_memory)
        source = replace(source, notes=(*source.notes, "the digits are put into MNIST's form"))
    source = loading.split(source, request)
    task = loading.fit_task(source, request)
    names = [form.labels if form else None for form in (source.table, like.table)]
    if names[0] and names[0] == names[1] and _meaning(task) == _meaning(like.task):
        task = like.task  # the same quantities, so the outputs keep their scale
    data = replace(
        like,
        task=task,
        is_digits=is_digits,
        columns=source.columns or like.columns,
        table=source.table or like.table,
    )
    return loading.encode(source, data)


def _are_digits_too(source: Source, like: Preprocessing) -> bool:
    """Whether new images for a model of MNIST's digits are such digits, in any form."""
    train = source.splits["train"]
    has_its_classes = set(map(str, np.unique(train.labels))) <= set(like.classes)
    is_drawn = source.origin == "files" and has_its_classes and "".join(like.classes).isdecimal()
    return is_drawn or pixels.looks_like_mnist(rows.spread(train.inputs))


def with_notes(dataset: Dataset, source: Config) -> Dataset:
    """Say what the new data means for the old network. Text that it cannot read is refused."""
    data = dataset.preprocessing
    is_fresh = needs_new_output(source.preprocessing, data)
    notes = [f"fine-tuning, with {'a fresh' if is_fresh else 'the same'} output layer"]
    ids = dataset.train.inputs
    if (
        data.is_text
        and not data.tokenizer
        and (share := (ids == 1).sum() / max(1, (ids > 0).sum()))
    ):
        notes.append(f"{share:.1%} of the {data.kind} are not in `init_from`'s vocabulary")
        if share > (0.5 if data.kind == "words" else 0.1):
            raise TfrawError(f"{notes[-1]}; drop it, and train a new network")
    return replace(dataset, notes=(*dataset.notes, *notes))


def with_unseen_splits(dataset: Dataset, folder: RunFolder, source: Config) -> Dataset:
    """Refuse to validate or test on what the old run has memorised; note any lesser overlap."""
    if (seen := folder.read_trained_on()) is None:
        note = f"{folder.path} has no record of its examples; keep them out of validation and test"
        if not source.settings.has_data:
            note = (
                "a published network may have seen these examples, which would flatter its scores"
            )
        return replace(dataset, notes=(*dataset.notes, note))
    # For another task, or wholly other classes, it saw the inputs and none of the labels.
    old, new = source.preprocessing.task, dataset.preprocessing.task
    saw_labels = old.name == new.name and (not new.classes or {*old.classes} & {*new.classes})
    notes = []
    for name in ("test", "validation"):
        split = dataset.splits[name]
        if count := _count_seen(split, seen, dataset.preprocessing):
            notes.append(
                f"{folder.path} trained on {count:,} of the {len(split):,} {name} examples"
            )
            if saw_labels and count > _MOST_SEEN * len(split):
                raise TfrawError(
                    f"{notes[-1]}, so their score would be too good; give a `dataset` of new "
                    "examples only, or one with validation and test splits of its own"
                )
    return replace(dataset, notes=(*dataset.notes, *notes))


def _count_seen(split: Split, seen: np.ndarray, data: Preprocessing) -> int:
    """The examples that were trained on. A text's windows may have begun at any character."""
    if data.kind != "characters":
        return int(np.isin(split.checksums(), seen).sum())
    (length,) = data.shape
    windows = sliding_window_view(split.inputs.ravel(), length)
    is_seen = np.isin(Split(windows, windows[:, 0]).checksums(), seen)
    for _ in range(_SHORTEST_PASSAGE // length):  # it takes several short windows in a row
        is_seen = is_seen[:-length] & is_seen[length:]
    return len(np.unique(np.flatnonzero(is_seen) // length))


def trained_on(settings: Settings, dataset: Dataset) -> np.ndarray:
    """The checksums of a new run's training examples, and of those behind its starting weights."""
    earlier = RunFolder(settings.init_from).read_trained_on() if settings.init_from else None
    checksums = dataset.train.checksums()
    return checksums if earlier is None else np.union1d(checksums, earlier)


def needs_new_output(old: Preprocessing, new: Preprocessing) -> bool:
    return _meaning(old.task) != _meaning(new.task)


def _meaning(task: Task) -> Any:
    """Of the network's outputs."""
    return task.name, task.classes, task.output_shape
