"""Make the splits that a source lacks, and cut splits down. Every choice is seeded."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tfraw.config.settings import Settings
from tfraw.data import rows
from tfraw.data.dataset import SPLITS, Examples, Request, Source
from tfraw.errors import TfrawError, unknown

DROPPED = -1
_HELD_OUT = 0.1  # of the examples, for each missing split
_FEW_VALUES = 20
_OTHERS = 6000  # the tutorial's number of digits that are not the target
_SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing", "t10k"),
}


def split_named(word: str) -> str | None:
    """The split that a file, folder or key of this name holds."""
    return next((name for name, words in _SPELLINGS.items() if word.lower() in words), None)


class Drawn(NamedTuple):
    """Where each example of a source's training split goes. A run records it."""

    places: np.ndarray  # an index into SPLITS, or DROPPED
    notes: tuple[str, ...] = ()


Draw = Callable[[Source, Request], Drawn]


def missing_splits(source: Source) -> list[str]:
    return [name for name in ("test", "validation") if name not in source.splits]


def draw(source: Source, request: Request) -> Drawn:
    """Draw each missing split from the training split, class by class.

    Copies of an example stay together, or the network would be tested on what it has memorised.
    """
    train = source.splits["train"]
    if not missing_splits(source):
        return Drawn(np.zeros(len(train.labels), np.int8))
    return draw_groups(source, _first_copies(train.inputs), request.settings.seed)


def draw_groups(source: Source, groups: np.ndarray, seed: int) -> Drawn:
    """At random. An example goes where the one that `groups` names for it goes."""
    labels, missing = source.splits["train"].labels, missing_splits(source)
    everyone = np.arange(len(labels))
    copies = np.count_nonzero(groups != everyone)
    notes = [f"copies stay in the split of their original: {copies:,}"] if copies else []
    places = _held_out(labels, groups, missing, seed)
    if places is None and copies:
        notes = ["too few examples differ to keep copies in one split, so the scores mean little"]
        places = _held_out(labels, everyone, missing, seed)
    if places is None:
        raise TfrawError(
            f"{len(labels):,} examples with {len(np.unique(labels)):,} different labels "
            f"are too few to hold out a {missing[-1]} split; give a few examples of each class, or "
            "for measurements add `task=regress`"
        )
    return Drawn(places, tuple(notes))


def divided(source: Source, drawn: Drawn) -> Source:
    """The source with all three splits."""
    train, splits = source.splits["train"], dict(source.splits)
    if missing := missing_splits(source):
        splits |= {n: train.take(drawn.places == SPLITS.index(n)) for n in ("train", *missing)}
    return replace(source, splits=splits, notes=(*source.notes, *drawn.notes), places=drawn.places)


def _held_out(
    labels: np.ndarray, groups: np.ndarray, names: list[str], seed: int
) -> np.ndarray | None:
    """The places of the examples, or None if they are too few."""
    originals = np.unique(groups)
    count, held = max(1, round(_HELD_OUT * len(originals))), np.zeros(len(labels), np.int8)
    for name in names:
        left = originals[held[originals] == 0]
        if not (chosen := _stratified(labels[left], count, seed, leave=1)).any():
            return None
        held[left[chosen]] = SPLITS.index(name)
    return held[groups]


def are_distinctive(inputs: Any) -> bool:
    """Rows of a few categories or flags repeat by nature, in new data too: those are no copies."""
    return bool(inputs.ndim > 2 or len(np.unique(rows.spread(inputs))) > _FEW_VALUES)


def _first_copies(inputs: Any) -> np.ndarray:
    """For each example, the number of the first that it is a copy of."""
    if hasattr(inputs, "columns"):
        is_real = any(c.is_numeric and len(c.values) > _FEW_VALUES for c in inputs.columns)
        keys: Any = zip(*(column.codes.tolist() for column in inputs.columns), strict=True)
    elif inputs.dtype == object:
        is_real, keys = True, (" ".join(text.casefold().split()) for text in inputs)
    else:
        is_real = are_distinctive(inputs)
        keys = (row.tobytes() for chunk in rows.chunks(inputs) for row in chunk)
    if not is_real:
        return np.arange(len(inputs))
    return first_equal(keys)


def first_equal(keys: Iterable[Hashable]) -> np.ndarray:
    """For each key, the number of the first that equals it."""
    _, first, places = np.unique(np.fromiter(map(hash, keys), np.int64), True, True)
    return first[places]


def kept(labels: np.ndarray, settings: Settings) -> np.ndarray:
    """Mark `max_examples` of the examples, with the classes in their proportions."""
    if settings.max_examples is None or settings.max_examples >= len(labels):
        return np.ones(len(labels), bool)
    return _stratified(labels, settings.max_examples, settings.seed)


def one_against_the_rest(source: Source, settings: Settings) -> Source:
    splits = source.splits
    names = np.unique(splits["train"].labels).tolist()
    target = settings.target_class or ""
    if not (alike := [target] if target in names else [n for n in names if _is_alike(n, target)]):
        raise unknown("`target_class`", target, names)
    splits = {name: against_the_rest(split, alike[0]) for name, split in splits.items()}
    splits["train"] = balanced(splits["train"], alike[0], settings.sample_size, settings.seed)
    return replace(source, splits=splits, classes=(f"not {alike[0]}", alike[0]))


def against_the_rest(examples: Examples, target: str) -> Examples:
    names = np.unique(examples.labels).tolist()
    alike = [target] if target in names else [name for name in names if _is_alike(name, target)]
    is_target = np.isin(examples.labels, alike)
    return Examples(examples.inputs, np.where(is_target, target, f"not {target}"))


def _is_alike(name: str, other: str) -> bool:
    return len(name) > 1 and name.casefold() == other.casefold()


def balanced(examples: Examples, target: str, sample_size: int | None, seed: int) -> Examples:
    """All of the target's examples and 6,000 others, or `sample_size` of each; none twice."""
    order = np.random.RandomState(seed).permutation(len(examples.labels))
    is_target = examples.labels[order] == target
    chosen = [order[is_target][:sample_size], order[~is_target][: sample_size or _OTHERS]]
    return examples.take(np.sort(np.concatenate(chosen)))


def _stratified(labels: np.ndarray, count: int, seed: int, leave: int = 0) -> np.ndarray:
    """Mark `count` random examples in their classes' proportions, sparing `leave` of each class."""
    labels = labels if labels.dtype.kind in "UO" else np.zeros(len(labels))  # numbers are one class
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # RandomState, unlike Generator, promises the same numbers in every NumPy release.
    shuffled = np.random.RandomState(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    rank = np.empty(len(labels), np.int64)  # of each example within its class
    rank[by_class] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    queue = shuffled[np.argsort(((rank + 0.5) / sizes[classes])[shuffled], kind="stable")]
    chosen = np.zeros(len(labels), bool)
    chosen[queue[(rank < sizes[classes] - leave)[queue]][:count]] = True
    return chosen
