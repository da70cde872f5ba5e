"""From what `dataset` names to three encoded splits."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from tfraw.config.recipes import inputs_of
from tfraw.config.settings import Settings, check_names, stand_in
from tfraw.data import splitting
from tfraw.data.dataset import Caution, Dataset, Examples, Preprocessing, Request, Source, Split
from tfraw.data.encoders import encoding, features, tokens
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
    "byte_pairs": ("characters",),
    **dict.fromkeys(("label_column", "target_class", "data_dir"), _LABELLED),
}


def load_dataset(dataset: Any = "mnist", **settings: Any) -> Dataset:
    """Read, split and encode a data set. `settings` are `train`'s data settings and `seed`."""
    check_names(settings)
    return load(*_naming(Settings(**settings), dataset))


def load(settings: Settings, in_memory: Any = None) -> Dataset:
    """The data of a new run."""
    request = _request(settings)
    if request.kind == "characters":
        return load_characters(settings, None)
    source = split(read(request, in_memory), request)
    return encode(source, encoding.fit(source, fit_task(source, request), settings))


def load_characters(settings: Settings, like: Preprocessing | None) -> Dataset:
    _check_settings_apply(settings, "characters")
    return tokens.character_dataset(sources.read_corpus(settings), settings, like)


def split(source: Source, request: Request, drawn: splitting.Drawn | None = None) -> Source:
    """The source with all three splits: as they were `drawn` before, or afresh."""
    settings = request.settings
    _check_settings_apply(settings, source.kind)
    source = splitting.divided(source, drawn or splitting.draw(source, request))
    return splitting.one_against_the_rest(source, settings) if settings.target_class else source


def encode(source: Source, data: Preprocessing) -> Dataset:
    data = replace(data, task=data.task.for_inputs(data.shape))
    splits = {
        name: encoding.encode(each, data, source.origin) for name, each in source.splits.items()
    }
    data = replace(data, task=data.task.with_baseline(splits["train"].targets))
    notes = (*source.notes, *_described(data), *_rare_classes(source.splits, data.task))
    return Dataset(**splits, preprocessing=data, notes=notes, places=source.places)


def load_other(
    dataset: Any,
    split: str | None,
    trained: Settings,
    like: Preprocessing,
    as_is: bool,
    draw: splitting.Draw,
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
            return split, load_characters(settings, like).splits[split], ()
        return "all", tokens.next_character_windows(sources.read_corpus(settings), like), ()
    if not like.table and sources.is_table(settings, in_memory):  # format 1 has only the flag
        settings = replace(settings, label_column=settings.label_column or trained.label_column)
    request = Request.of_run(like, settings, as_is)
    source = read(request, in_memory)
    if split:
        chosen = [splitting.divided(source, draw(source, request)).splits[split]]
    else:
        split = "test" if "test" in source.splits else "all"
        chosen = [each for name, each in source.splits.items() if split in (name, "all")]
    if trained.target_class is not None:
        chosen = [splitting.against_the_rest(each, like.classes[1]) for each in chosen]
    first, *rest = parts = [encoding.encode(each, like, source.origin) for each in chosen]
    if rest:
        first = Split(*(np.concatenate([vars(part)[n] for part in parts]) for n in vars(first)))
    return split, first, tuple(note for note in source.notes if isinstance(note, Caution))


def _request(settings: Settings) -> Request:
    """What the flags and the model say about the data, before it is read."""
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
    if not (task or kind or needed) and sources.is_corpus(settings):
        return Request(settings, "characters")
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


def read(request: Request, in_memory: Any) -> Source:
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
        splits = {n: replace(s, labels=Regress.read_labels(s.labels)) for n, s in splits.items()}
    if settings.max_examples:
        splits = {n: s.take(splitting.kept(s.labels, settings)) for n, s in splits.items()}
    return replace(source, splits=splits)


def fit_task(source: Source, request: Request) -> Task:
    labels = {name: each.labels for name, each in source.splits.items()}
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
