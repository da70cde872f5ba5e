"""From what `dataset` names to three encoded splits."""

from pathlib import Path
from typing import Any

from tfraw.data import encoding, sources, splitting, text
from tfraw.data.dataset import Dataset, Preprocessing
from tfraw.errors import TfrawError, unknown
from tfraw.recipes import RECIPES
from tfraw.settings import Settings, check_names, stand_in

# The kinds of data that each setting applies to.
_APPLIES_TO = {
    **dict.fromkeys(("image_size", "shift", "rotate", "scale", "flip"), ("pictures",)),
    **dict.fromkeys(("max_length", "vocabulary_size"), ("words", "characters")),
    "text_column": ("words",),
    **dict.fromkeys(("label_column", "target_class"), ("pictures", "features", "words")),
}


def load_dataset(dataset: Any = "mnist", **settings: Any) -> Dataset:
    """Read, split and encode a data set. `settings` are `train`'s data settings and `seed`."""
    check_names(settings)
    if isinstance(dataset, str | Path):
        return load(Settings(dataset=str(dataset), **settings))
    return load(Settings(dataset=stand_in(dataset), **settings), dataset)


def load(settings: Settings, in_memory: Any = None, like: Preprocessing | None = None) -> Dataset:
    """The data of a run. With `like` it is encoded as an earlier run's was, rather than afresh."""
    wanted = like.kind if like else _wanted_kind(settings)
    if wanted == "characters":
        _check_settings_apply(settings, wanted)
        window = settings.max_length or text.WINDOW
        book = sources.read_book(settings)[
            : settings.max_examples and settings.max_examples * window
        ]
        return text.character_dataset(
            book, window, settings.vocabulary_size or text.VOCABULARY_SIZE, like
        )

    source = sources.read(settings, in_memory, wanted, like)
    if wanted and source.kind != wanted:
        raise TfrawError(
            f"the model reads {wanted}, and {settings.dataset} holds {source.kind}; "
            f"choose another `dataset`"
        )
    _check_settings_apply(settings, source.kind)
    classes = source.classes or encoding.class_names(source.splits)
    if len(classes) < 2 and not like:
        raise TfrawError(
            f"every example in {settings.dataset} has the label {classes[0]!r}; "
            f"at least two classes are needed"
        )
    splits = splitting.complete(source.splits, settings.seed)
    if (target := settings.target_class) is not None:
        if target not in classes:
            raise unknown("`target_class`", target, classes)
        splits = splitting.one_against_the_rest(splits, target, settings.sample_size, settings.seed)
        classes = (f"not {target}", target)
    splits = {
        name: splitting.at_most(split, settings.max_examples, settings.seed)
        for name, split in splits.items()
    }
    preprocessing = like or encoding.learn(source, splits["train"], classes, settings)
    encoded = {name: encoding.encode(split, preprocessing) for name, split in splits.items()}
    return Dataset(**encoded, preprocessing=preprocessing, notes=source.notes)


def _wanted_kind(settings: Settings) -> str | None:
    """The kind of data that the model needs, if it needs one; otherwise the source decides."""
    if settings.model in RECIPES and RECIPES[settings.model].reads:
        return RECIPES[settings.model].reads
    is_book = settings.dataset.lower().endswith(".txt") and not settings.label_column
    return "characters" if is_book and settings.model not in RECIPES else None


def _check_settings_apply(settings: Settings, kind: str) -> None:
    for name, kinds in _APPLIES_TO.items():
        if getattr(settings, name) and kind not in kinds:
            raise TfrawError(
                f"`{name}` applies to {' and '.join(kinds)}, and {settings.dataset} holds {kind}; "
                f"drop it"
            )
