"""Fit the encoder for a kind of data to the training examples, and apply it to any examples."""

import functools
from typing import Any

from tfraw.config.settings import Settings
from tfraw.data import rows
from tfraw.data.dataset import Examples, Preprocessing, Source, Split
from tfraw.data.encoders import features, pixels, tokens
from tfraw.tasks import Task


def fit(source: Source, task: Task, settings: Settings) -> Preprocessing:
    train = source.splits["train"]
    if source.kind == "words":
        fitted = tokens.fit(train.inputs, settings)
    elif source.kind == "pictures":
        fitted = pixels.fit(source, train.inputs, settings)
    else:
        fitted = features.fit(train.inputs)
    return Preprocessing(
        source.kind, task=task, columns=source.columns, table=source.table, **fitted
    )


def encode(examples: Examples, data: Preprocessing, origin: str) -> Split:
    inputs = encode_inputs(examples.inputs, data, origin)
    if data.task.labels_are_inputs:  # from 0 for black to 1 for white
        return Split(inputs, (data.task.encode(inputs) - data.black) / data.span)
    return Split(inputs, data.task.encode(examples.labels))


def encode_inputs(inputs: Any, data: Preprocessing, origin: str) -> Any:
    """Inputs in the form that the network takes."""
    if data.kind == "words":
        return tokens.encode_words(inputs.tolist(), data)
    if data.kind == "pictures":
        return rows.mapped(functools.partial(pixels.encode, data=data, origin=origin), inputs)
    return rows.mapped(functools.partial(features.encode, data=data), inputs)
