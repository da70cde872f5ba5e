"""Make the splits that a source lacks, and cut splits down. Every choice is seeded."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tfraw.config.settings import Settings
from tfraw.data import rows
from tfraw.data.dataset import SPLITS, Examples, Request, Source
from tfraw.data.encoders import features
from tfraw.errors import TfrawError, unknown

DROPPED = -1  # the place of an example that is in no split
_HELD_OUT = 0.1  # of the examples, for each missing split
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
    """Draw each missing split from the training split.

    Equal inputs stay together, and so do neighbours in time, or the network would be tested on
    what it has memorised.
    """
    train, missing = source.splits["train"], missing_splits(source)
    if not missing:
        return Drawn(np.zeros(len(train.labels), np.int8))
    groups = first_equal(_values_of(train.inputs))
    windows = train.inputs if source.kind == "sequences" else _as_windows(train.inputs)
    is_ordered = windows is not None or train.times is not None
    if not is_ordered or (places := _in_blocks(train, groups, missing)) is None:
        return draw_groups(source, groups, request.settings.seed)
    order = "their order" if train.times is None else "order of date"
    notes = [f"split into contiguous blocks in {order}, of which the first trains"]
    if windows is not None and (shared := _overlapping(windows, places)):
        places[shared] = DROPPED
        notes.append(f"left out windows that overlap held-out ones: {len(shared):,}")
    return Drawn(places, tuple(notes))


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


def _in_blocks(train: Examples, groups: np.ndarray, names: list[str]) -> np.ndarray | None:
    """The last tenth tests, and the one before it validates. None if there are too few."""
    labels = train.labels if train.labels.ndim == 1 else np.zeros(len(groups))
    order = (
        np.arange(len(groups)) if train.times is None else np.argsort(train.times, kind="stable")
    )
    originals = order[groups[order] == order]

    def cut(series: Iterable[np.ndarray]) -> np.ndarray:
        places = np.zeros(len(groups), np.int8)
        for rest in series:
            count = max(1, round(_HELD_OUT * len(rest)))
            for name in names if len(rest) > count * len(names) else ():
                places[rest[-count:]], rest = SPLITS.index(name), rest[:-count]
        return places[groups]

    places, classes = cut([originals]), np.unique(labels)
    if any(len(np.unique(labels[places == n])) < len(classes) for n in (0, SPLITS.index(names[0]))):
        places = cut(originals[labels[originals] == each] for each in classes)  # sorted by class
    return places if places.any() else None


def _as_windows(inputs: Any) -> Any:
    """Flat rows as [n, time, 1], if each is the one before it, moved along; otherwise None."""
    if getattr(inputs, "ndim", None) != 2 or len(np.unique(head := inputs[:50], axis=0)) < 3:
        return None
    shifts = range(1, head.shape[1] // 2 + 1)
    slides = any(np.array_equal(head[:-1, shift:], head[1:, :-shift]) for shift in shifts)
    return rows.mapped(lambda part: part[..., None], inputs) if slides else None


def _overlapping(windows: Any, places: np.ndarray) -> list[int]:
    """The training windows that share time steps with a held-out one beside their block."""
    found = set()
    for last in np.flatnonzero((places[:-1] == 0) != (places[1:] == 0)).tolist():
        held, step = (last + 1, -1) if places[last] == 0 else (last, 1)
        row, shift = held + step, 0
        while 0 <= row < len(places) and places[row] == 0:
            earlier, later = windows[min(row, held)], windows[max(row, held)]
            shifts = np.flatnonzero((earlier == later[0]).all(1)).tolist()
            fitting = (s for s in shifts if s > shift and np.array_equal(earlier[s:], later[:-s]))
            if not (shift := next(fitting, 0)):
                break
            found.add(row)
            row += step
    return sorted(found)


def _values_of(inputs: Any) -> Iterable[Hashable]:
    """Each example's input as a value: 0.5 is 0.50, -0.0 is 0.0, and Male is male."""
    if hasattr(inputs, "columns"):
        return zip(*(features.codes_of(column).tolist() for column in inputs.columns), strict=True)
    if inputs.dtype == object:
        return (" ".join(text.casefold().split()) for text in inputs)
    return (row.tobytes() for chunk in rows.chunks(inputs) for row in chunk + 0)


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
