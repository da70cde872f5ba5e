"""From what `dataset` names to three encoded splits."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from tfraw.config.recipes import inputs_of
from tfraw.config.settings import Settings, check_names, stand_in
from tfraw.data import rows, splitting
from tfraw.data.dataset import Caution, Dataset, Examples, Preprocessing, Request, Source, Split
from tfraw.data.encoders import encoding, features, pixels, tokens
from tfraw.data.readers import sources
from tfraw.errors import TfrawError, listed
from tfraw.tasks import TASKS, Classify, Regress, Task

# The kinds of data that each setting applies to.
_LABELLED = ("pictures", "features", "sequences", "words")
_APPLIES_TO = {
    **dict.fromkeys(
        ("image_size", "pixel_range", "shift", "rotate", "scale", "flip"), ("pictures",)
    ),
    **dict.fromkeys(("max_length", "vocabulary_size"), ("words", "characters")),
    "text_column": ("words",),
    **dict.fromkeys(("label_column", "target_class", "data_dir"), _LABELLED),
}


def load_dataset(dataset: Any = "mnist", **settings: Any) -> Dataset:
    """Read, split and encode a data set. `settings` are `train`'s data settings and `seed`."""
    check_names(settings)
    return load(*_naming(Settings(**settings), dataset))


def load(
    settings: Settings,
    in_memory: Any = None,
    like: Preprocessing | None = None,
    new_labels: bool = False,
) -> Dataset:
    """The data of a run. With `like` it is read and encoded as that run's was, and not afresh.

    With `new_labels` too, that holds for the inputs alone.
    """
    request = _request(settings, like)
    if new_labels and settings.task:
        request = replace(request, task=TASKS[settings.task])
        require_task_suits(TASKS[settings.task], request.kind, settings)
    if request.kind == "characters":
        _check_settings_apply(settings, request.kind)
        return tokens.character_dataset(sources.read_corpus(settings), settings, like)
    if like and like.is_digits and settings.init_from and not new_labels:
        request = replace(request, finds_digits=True)  # as when this run began, just below
    source = _read(request, in_memory)
    is_digits = bool(like and new_labels and _are_digits_too(source, like))
    if is_digits and source.origin == "files":
        source = _read(replace(request, finds_digits=True), in_memory)
        source = replace(source, notes=(*source.notes, "the digits are put into MNIST's form"))
    _check_settings_apply(settings, source.kind)
    splits, notes = splitting.complete(source, settings.seed, request.rules)
    task = like.task if like and not new_labels else _task_of(source, splits, request)
    if settings.target_class is not None:
        splits, task = splitting.one_against_the_rest(splits, settings)
    data = like or encoding.fit(source, splits["train"], task, settings)
    if new_labels:
        columns, table = source.columns or data.columns, source.table or data.table
        data = replace(data, task=task, is_digits=is_digits, columns=columns, table=table)
    data = replace(data, task=data.task.for_inputs(data.shape))
    if data.kind == "pictures" and data.pixel_range is None:
        found = pixels.range_by_format_1([split.inputs for split in splits.values()])
        data = replace(data, **found, planes=source.planes)
    encoded = {name: encoding.encode(each, data, source.origin) for name, each in splits.items()}
    data = replace(data, task=data.task.with_baseline(encoded["train"].targets))
    notes = [*source.notes, *_described(data), *notes, *_rare_classes(splits, task)]
    return Dataset(**encoded, preprocessing=data, notes=tuple(notes))


def load_other(
    dataset: Any,
    split: str | None,
    trained: Settings,
    like: Preprocessing,
    as_is: bool,
    **options: Any,
) -> tuple[str, Split, tuple[str, ...]]:
    """Other data for a trained model, with classes matched by name; its split's name, and notes.

    Unless `split` says otherwise it is the source's own test split, or else all of it.
    """
    if isinstance(dataset, Dataset):
        if not dataset.preprocessing.encodes_like(like):
            raise TfrawError(
                "this Dataset is not encoded as the run's was; pass its arrays or its path instead"
            )
        return split or "test", dataset.splits[split or "test"], ()
    settings, in_memory = _naming(Settings(seed=trained.seed, **options), dataset)
    if like.kind == "characters":
        if split:
            return split, load(settings, like=like).splits[split], ()
        return "all", tokens.next_character_windows(sources.read_corpus(settings), like), ()
    if not like.table and sources.is_table(settings, in_memory):  # format 1 has only the flag
        settings = replace(settings, label_column=settings.label_column or trained.label_column)
    request = replace(_request(settings, like), finds_digits=like.is_digits and not as_is)
    source = _read(request, in_memory)
    if split:
        chosen = [splitting.complete(source, settings.seed, like.rules)[0][split]]
    else:
        split = "test" if "test" in source.splits else "all"
        chosen = [each for name, each in source.splits.items() if split in (name, "all")]
    if trained.target_class is not None:
        chosen = [splitting.against_the_rest(each, like.classes[1]) for each in chosen]
    first, *rest = parts = [encoding.encode(each, like, source.origin) for each in chosen]
    if rest:
        first = Split(*(np.concatenate([vars(part)[n] for part in parts]) for n in vars(first)))
    return split, first, tuple(note for note in source.notes if isinstance(note, Caution))


def _request(settings: Settings, like: Preprocessing | None) -> Request:
    """What is known before reading: from an earlier run, or from the flags and the model."""
    if like:
        return Request(settings, like.kind, like=like, task=type(like.task), rules=like.rules)
    needed, hint = inputs_of(settings)
    kind = {"text": "words"}.get(settings.inputs or "", settings.inputs)
    kind = kind or ("words" if settings.text_column else None)
    task = TASKS[settings.task] if settings.task else Classify if settings.target_class else None
    if "characters" in (needed, task and task.reads):
        if (settings.task and not (task and task.reads == "characters")) or kind not in (
            None,
            "words",
        ):
            raise TfrawError(f"{settings.model} predicts the next character; drop `task`, `inputs`")
        return Request(settings, "characters")
    if not (settings.task or kind or hint or settings.model == "text_lstm"):
        kind = "characters" if sources.is_corpus(settings) else None
    kind = kind or needed
    if task:
        require_task_suits(task, kind, settings)
    return Request(settings, kind or (task.reads if task else None), hint, task=task)


def require_task_suits(task: type[Task], kind: str | None, settings: Settings) -> None:
    """Only a task that says so learns from characters, since they have no labels."""
    if kind and kind != task.reads and (task.reads or kind == "characters"):
        raise TfrawError(
            f"`task={task.name}` is for {task.reads or 'labelled examples'}, not {kind}"
        )
    for name in task.unusable_settings:
        if getattr(settings, name):
            raise TfrawError(f"`task={task.name}` learns each example as it is; drop `{name}`")


def _read(request: Request, in_memory: Any) -> Source:
    task = request.task or Classify
    if task.labels_are_inputs and isinstance(in_memory, np.ndarray):
        in_memory = in_memory, np.zeros(len(in_memory), int)
    source, settings = sources.read(request, in_memory), request.settings
    if request.kind and source.kind != request.kind:
        raise TfrawError(
            f"the model reads {request.kind}, and {settings.dataset} holds {source.kind}; "
            "choose another `dataset`"
        )
    splits = source.splits
    if task.has_numeric_labels or any(each.labels.ndim == 2 for each in splits.values()):
        splits = {n: Examples(s.inputs, Regress.read_labels(s.labels)) for n, s in splits.items()}
    if settings.max_examples:
        splits = {n: s.take(splitting.kept(s.labels, settings)) for n, s in splits.items()}
    return replace(source, splits=splits)


def _are_digits_too(source: Source, like: Preprocessing) -> bool:
    """Whether new pictures for a model of MNIST's digits are such digits, in any form."""
    if not like.is_digits:
        return False
    train = source.splits["train"]
    has_its_classes = set(map(str, np.unique(train.labels))) <= set(like.classes)
    is_drawn = source.origin == "files" and has_its_classes and "".join(like.classes).isdecimal()
    return is_drawn or pixels.looks_like_mnist(rows.spread(train.inputs))


def _task_of(source: Source, splits: dict[str, Examples], request: Request) -> Task:
    labels = {name: split.labels for name, split in splits.items()}
    task = request.task or (Regress if labels["train"].ndim == 2 else Classify)
    fitted = task.fit(labels)
    return replace(fitted, classes=source.classes) if fitted.classes and source.classes else fitted


def _described(data: Preprocessing) -> list[str]:
    """What the encoder made of the data."""
    if data.pixel_range and data.pixel_range != (0, 255):
        return ["pixels run from {:g} to {:g}; `pixel_range` sets that".format(*data.pixel_range)]
    became = dict(zip(data.columns, map(features.described, data.features), strict=False))
    kinds = dict.fromkeys(became.values())
    return [f"{listed((c for c in became if became[c] == kind), 30)}: {kind}" for kind in kinds]


def _rare_classes(splits: dict[str, Examples], task: Task) -> list[str]:
    names, counts = np.unique(
        np.concatenate([s.labels for s in splits.values()]), return_counts=True
    )
    lone = [repr(label) for label in names[counts == 1].tolist()] if task.classes else []
    return [f"these labels occur only once, and may be slips: {listed(lone)}"] if lone else []


def _naming(settings: Settings, dataset: Any) -> tuple[Settings, Any]:
    if isinstance(dataset, str | os.PathLike):
        return replace(settings, dataset=os.fspath(dataset)), None
    return replace(settings, dataset=stand_in(dataset)), dataset


def _check_settings_apply(settings: Settings, kind: str) -> None:
    for name, kinds in _APPLIES_TO.items():
        if getattr(settings, name) and kind not in kinds:
            raise TfrawError(
                f"`{name}` applies to {' and '.join(kinds)}, and {settings.dataset} holds {kind}; "
                "drop it"
            )
