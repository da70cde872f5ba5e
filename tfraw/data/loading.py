"""From what `dataset` names to three encoded splits."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfraw.config.parsing import parse
from tfraw.config.recipes import RECIPES
from tfraw.config.settings import Settings, check_names, stand_in
from tfraw.data import splitting
from tfraw.data.dataset import Dataset, Preprocessing, Request, Source, Split
from tfraw.data.encoders import encoding, tokens
from tfraw.data.readers import sources
from tfraw.errors import TfrawError, listed, unknown
from tfraw.tasks import TASKS

# The kinds of data that each setting applies to.
_APPLIES_TO = {
    **dict.fromkeys(("image_size", "shift", "rotate", "scale", "flip"), ("pictures",)),
    **dict.fromkeys(("max_length", "vocabulary_size"), ("words", "characters")),
    "text_column": ("words",),
    **dict.fromkeys(
        ("label_column", "target_class", "data_dir"), ("pictures", "features", "words")
    ),
}


def load_dataset(dataset: Any = "mnist", **settings: Any) -> Dataset:
    """Read, split and encode a data set. `settings` are `train`'s data settings and `seed`."""
    check_names(settings)
    return load(*_naming(Settings(**settings), dataset))


def load(settings: Settings, in_memory: Any = None, like: Preprocessing | None = None) -> Dataset:
    """The data of a run. With `like` it is encoded as an earlier run's was, rather than afresh."""
    wanted = like.kind if like else _wanted_kind(settings)
    if wanted == "characters":
        if not like and settings.task not in (None, "next_token"):
            raise TfrawError(f"{settings.model} predicts the next character; drop `task`")
        _check_settings_apply(settings, wanted)
        window = settings.max_length or tokens.WINDOW
        corpus = sources.read_corpus(settings.dataset)
        if settings.max_examples:
            corpus = corpus[: settings.max_examples * window]
        size = settings.vocabulary_size or tokens.VOCABULARY_SIZE
        return tokens.character_dataset(corpus, window, size, like)

    kind_of_task = type(like.task) if like else TASKS[settings.task or "classify"]
    source = _read(Request(settings, wanted, like, kind_of_task), in_memory)
    _check_settings_apply(settings, source.kind)
    splits = splitting.complete(source.splits, settings.seed)
    task = kind_of_task.fit({name: split.labels for name, split in splits.items()})
    if task.classes and source.classes:
        task = replace(task, classes=source.classes)
    if (target := settings.target_class) is not None:
        if target not in task.classes:
            raise unknown("`target_class`", target, task.classes)
        splits = {name: splitting.against_the_rest(split, target) for name, split in splits.items()}
        splits["train"] = splitting.balanced(
            splits["train"], target, settings.sample_size, settings.seed
        )
        task = replace(task, classes=(f"not {target}", target))
    preprocessing = like or encoding.learn(source, splits["train"], task, settings)
    encoded = {name: encoding.encode(split, preprocessing) for name, split in splits.items()}
    return Dataset(
        **encoded,
        preprocessing=preprocessing,
        notes=(*source.notes, *(_rare_classes(source) if task.classes else ())),
    )


def load_other(
    dataset: Any,
    split: str | None,
    trained: Settings,
    like: Preprocessing,
    as_is: bool,
    **options: Any,
) -> tuple[str, Split]:
    """Other data for a trained model, with its classes matched by name, and the split's name.

    Unless `split` says otherwise it is the source's own test split, or else all of it.
    """
    if isinstance(dataset, Dataset):
        if dataset.preprocessing != like:
            raise TfrawError(
                "this Dataset is not encoded as the run's was; pass its arrays or its path instead"
            )
        return split or "test", dataset.splits[split or "test"]
    settings, in_memory = _naming(Settings(seed=trained.seed, **options), dataset)
    if like.kind == "characters":
        if split:
            return split, load(settings, like=like).splits[split]
        return "all", tokens.next_character_windows(sources.read_corpus(settings.dataset), like)
    if Path(settings.dataset).suffix.lower() in sources.TABLES:  # its columns are as the run's were
        columns = {
            name: getattr(settings, name) or getattr(trained, name)
            for name in ("label_column", "text_column")
        }
        settings = replace(settings, **columns)
    request = Request(
        settings, like.kind, like, type(like.task), finds_digits=like.is_digits and not as_is
    )
    splits = _read(request, in_memory).splits
    if split:
        examples = splitting.complete(splits, settings.seed)[split]
    elif "test" in splits:
        split, examples = "test", splits["test"]
    else:
        split, examples = "all", splitting.joined(splits)
    if trained.target_class is not None:
        examples = splitting.against_the_rest(examples, trained.target_class)
    return split, encoding.encode(examples, like)


def _rare_classes(source: Source) -> list[str]:
    counts = Counter(label for split in source.splits.values() for label in split.labels.tolist())
    lone = [repr(label) for label, count in counts.items() if count == 1]
    return [f"these labels occur only once, and may be slips: {listed(lone)}"] if lone else []


def _naming(settings: Settings, dataset: Any) -> tuple[Settings, Any]:
    if isinstance(dataset, str | os.PathLike):
        return replace(settings, dataset=os.fspath(dataset)), None
    return replace(settings, dataset=stand_in(dataset)), dataset


def _read(request: Request, in_memory: Any) -> Source:
    source, settings = sources.read(request, in_memory), request.settings
    if request.wanted and source.kind != request.wanted:
        raise TfrawError(
            f"the model reads {request.wanted}, and {settings.dataset} holds {source.kind}; "
            "choose another `dataset`"
        )
    if settings.max_examples is None:
        return source
    splits = source.splits.items()
    cut = {name: split.take(splitting.kept(split.labels, settings)) for name, split in splits}
    return replace(source, splits=cut)


def _wanted_kind(settings: Settings) -> str | None:
    """The kind of text that the model needs; otherwise the source decides."""
    if settings.task == "next_token":
        return "characters"
    if settings.model in RECIPES and RECIPES[settings.model].reads:
        return RECIPES[settings.model].reads
    embeds = bool(settings.layers) and parse(settings.layers or "")[0].kind == "embedding"
    is_corpus = settings.dataset.lower().endswith(".txt") and not settings.label_column
    is_unplanned = not settings.layers and settings.model not in RECIPES  # own, or none at all
    if is_corpus and not settings.task and (embeds or is_unplanned):
        return "characters"
    return "words" if embeds else None


def _check_settings_apply(settings: Settings, kind: str) -> None:
    for name, kinds in _APPLIES_TO.items():
        if getattr(settings, name) and kind not in kinds:
            raise TfrawError(
                f"`{name}` applies to {' and '.join(kinds)}, and {settings.dataset} holds {kind}; "
                "drop it"
            )
