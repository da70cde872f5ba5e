"""Read a user's `tf.data.Dataset` into arrays, so that it can be split, shuffled and resumed."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import memory
from tfraw.data.dataset import Request
from tfraw.errors import TfrawError


def drain(dataset: tf.data.Dataset, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """All of its (input, label) pairs, batched or not; with `max_examples`, a sample."""
    spec: Any = dataset.element_spec
    if not isinstance(spec, tuple) or list(map(type, spec)) != [tf.TensorSpec] * 2:
        raise TfrawError(
            "the tf.data.Dataset must give (input, label) pairs; try as_supervised=True, or map it"
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:  # its copies would leak across splits
        raise TfrawError("the tf.data.Dataset never ends; leave out repeat()")
    if _is_batched(*spec):
        dataset = dataset.unbatch()
    most = request.settings.max_examples
    random = np.random.RandomState(request.settings.seed)
    batches, size = [], 0
    try:
        for batch in dataset.batch(1024).as_numpy_iterator():
            batches.append((*batch, random.random(len(batch[0]))))
            size += batch[0].nbytes
            if most and len(batches) > 1 + most // 512:
                batches = [_lowest(batches, most)]
                size = batches[0][0].nbytes
            memory.require_for_data(size, "the tf.data.Dataset, so far,", "set `max_examples`")
    except tf.errors.InvalidArgumentError as error:
        raise TfrawError(
            "cannot read the tf.data.Dataset; its examples must share one shape", error.message
        ) from None
    if not batches:
        raise TfrawError("the tf.data.Dataset is empty")
    inputs, labels, _ = _lowest(batches, most)
    return inputs, labels


def _lowest(batches: list[Any], count: int | None) -> Any:
    """The examples that drew the lowest numbers, in their order: a fair sample of a sorted set."""
    *_, draws = joined = [np.concatenate(part) for part in zip(*batches, strict=True)]
    return [part[np.sort(np.argsort(draws)[:count])] for part in joined] if count else joined


def _is_batched(inputs: tf.TensorSpec, labels: tf.TensorSpec) -> bool:
    """A vector of labels is a batch, unless it is one example's one-hot row or lone label."""
    if labels.shape.rank != 1:
        return bool(labels.shape.rank)
    shares_first_axis = bool(inputs.shape.rank) and inputs.shape[0] == labels.shape[0]
    return shares_first_axis and (inputs.shape.rank > 1 or inputs.dtype == tf.string)
