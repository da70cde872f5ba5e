"""Make the splits that a source lacks, and cut splits down. Every choice is seeded."""

import numpy as np

from tfraw.config.settings import Settings
from tfraw.data.dataset import Examples
from tfraw.errors import TfrawError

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


def complete(splits: dict[str, Examples], seed: int) -> dict[str, Examples]:
    """All three splits. A missing one is drawn from the training examples, class by class."""
    splits = dict(splits)
    total = len(splits["train"].labels)
    for name in ("test", "validation"):
        if name not in splits:
            train = splits["train"]
            held = _stratified(train.labels, max(1, round(_HELD_OUT * total)), seed, leave=1)
            if not held.any():
                raise TfrawError(
                    f"{total:,} examples with {len(np.unique(train.labels)):,} different labels "
                    f"are too few to hold out a {name} split; give a few examples of each class, "
                    "or for measurements add `task=regress`"
                )
            splits["train"], splits[name] = train.take(~held), train.take(held)
    return splits


def kept(labels: np.ndarray, settings: Settings) -> np.ndarray:
    """Mark `max_examples` of the examples, with the classes in their proportions."""
    if settings.max_examples is None or settings.max_examples >= len(labels):
        return np.ones(len(labels), bool)
    return _stratified(labels, settings.max_examples, settings.seed)


def joined(splits: dict[str, Examples]) -> Examples:
    inputs, labels = zip(*((split.inputs, split.labels) for split in splits.values()), strict=True)
    return Examples(np.concatenate(inputs), np.concatenate(labels))


def against_the_rest(examples: Examples, target: str) -> Examples:
    return Examples(examples.inputs, np.where(examples.labels == target, target, f"not {target}"))


def balanced(examples: Examples, target: str, sample_size: int | None, seed: int) -> Examples:
    """All of the target's examples and 6,000 others, or `sample_size` of each; none twice."""
    order = np.random.RandomState(seed).permutation(len(examples.labels))
    is_target = examples.labels[order] == target
    rows = [order[is_target][:sample_size], order[~is_target][: sample_size or _OTHERS]]
    return examples.take(np.sort(np.concatenate(rows)))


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
