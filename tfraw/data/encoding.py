"""Learn a preprocessing from the training examples, and encode any examples with it."""

import itertools
import math

import numpy as np

from tfraw.data import text
from tfraw.data.dataset import Examples, Preprocessing, Source, Split
from tfraw.errors import TfrawError, listed
from tfraw.settings import Settings


def learn(
    source: Source, train: Examples, classes: tuple[str, ...], settings: Settings
) -> Preprocessing:
    inputs = train.inputs
    if source.kind == "words":
        texts = [text.words(each, settings.max_length or text.MAX_WORDS) for each in inputs]
        size = settings.vocabulary_size or text.VOCABULARY_SIZE
        vocabulary = text.commonest(itertools.chain.from_iterable(texts), size)
        length = settings.max_length or max(1, *map(len, texts))
        return Preprocessing(
            "words", (length,), classes, "int32", vocabulary=vocabulary, columns=source.columns
        )
    if source.kind == "features":
        mean, deviation = inputs.mean(0, np.float64), inputs.std(0, np.float64)
        scale = np.where(deviation > 0, deviation, 1)
        statistics = tuple(mean.tolist()), tuple(scale.tolist())
        return Preprocessing(
            "features", inputs.shape[1:], classes, "float32", *statistics, columns=source.columns
        )
    scale = 255.0 if inputs.dtype == np.uint8 else 1.0
    return Preprocessing(
        "pictures",
        inputs.shape[1:],
        classes,
        inputs.dtype.name,
        scale=(scale,),
        is_digits=source.is_digits,
    )


def encode(examples: Examples, preprocessing: Preprocessing) -> Split:
    return Split(
        encode_inputs(examples.inputs, preprocessing),
        _class_indices(examples.labels, preprocessing.classes),
    )


def encode_inputs(inputs: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """Inputs in the form that the network takes."""
    if preprocessing.kind == "words":
        return text.encode_words(inputs.tolist(), preprocessing)
    if inputs.shape[1:] != preprocessing.shape:
        raise TfrawError(
            f"these examples have shape {list(inputs.shape[1:])}, and the model takes "
            f"{list(preprocessing.shape)}"
        )
    return inputs.astype(preprocessing.dtype, copy=False)


def class_names(splits: dict[str, Examples]) -> tuple[str, ...]:
    """The labels that occur, with numbers in numerical order."""

    def order(name: str) -> tuple[float, str]:
        return (int(name) if name.removeprefix("-").isdecimal() else math.inf), name

    names = {name for split in splits.values() for name in np.unique(split.labels).tolist()}
    return tuple(sorted(names, key=order))


def _class_indices(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    names, places = np.unique(labels, return_inverse=True)
    index_of = {name: index for index, name in enumerate(classes)}
    if strangers := [name for name in names.tolist() if name not in index_of]:
        raise TfrawError(
            f"the data has classes that the model never learnt: {listed(strangers)}; "
            f"it knows {listed(classes)}"
        )
    return np.array([index_of[name] for name in names.tolist()], np.int32)[places]
