"""Make the splits that a source lacks, and cut splits down. Every choice is seeded."""

import numpy as np

from tfraw.data.dataset import Examples
from tfraw.errors import TfrawError

_HELD_OUT = 0.1  # of the examples, for each missing split
_OTHERS = 6000  # the tutorial's number of digits that are not the target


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
                    f"{total:,} examples in {len(set(train.labels)):,} classes are too few to hold "
                    f"out a {name} split; give a few examples of each class, and check that the "
                    "labels are classes rather than measurements or ids"
                )
            splits["train"], splits[name] = train.take(~held), train.take(held)
    return splits


def at_most(examples: Examples, count: int | None, seed: int) -> Examples:
    """`count` of the examples, with the classes in their proportions."""
    if count is None or count >= len(examples.labels):
        return examples
    return examples.take(_stratified(examples.labels, count, seed))


def one_against_the_rest(
    splits: dict[str, Examples], target: str, sample_size: int | None, seed: int
) -> dict[str, Examples]:
    """Relabel as the target or not, and train on the target's examples and a sample of the rest."""
    relabelled = {
        name: Examples(split.inputs, np.where(split.labels == target, target, f"not {target}"))
        for name, split in splits.items()
    }
    train = relabelled["train"]
    order = np.random.RandomState(seed).permutation(len(train.labels))
    is_target = train.labels[order] == target
    rows = [order[is_target][:sample_size], order[~is_target][: sample_size or _OTHERS]]
    return {**relabelled, "train": train.take(np.sort(np.concatenate(rows)))}


def _stratified(labels: np.ndarray, count: int, seed: int, leave: int = 0) -> np.ndarray:
    """Mark `count` random examples in their classes' proportions, sparing `leave` of each class."""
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
