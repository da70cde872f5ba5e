"""Learn a preprocessing from the training examples, and encode any examples with it."""

import itertools

import numpy as np

from tfraw.config.settings import Settings
from tfraw.data.dataset import Examples, Preprocessing, Source, Split
from tfraw.data.encoders import tokens
from tfraw.data.readers import pictures
from tfraw.errors import TfrawError
from tfraw.tasks import Task


def learn(source: Source, train: Examples, task: Task, settings: Settings) -> Preprocessing:
    inputs = train.inputs
    if source.kind == "words":
        texts = [tokens.words(each, settings.max_length or tokens.MAX_WORDS) for each in inputs]
        size = settings.vocabulary_size or tokens.VOCABULARY_SIZE
        vocabulary = tokens.commonest(itertools.chain.from_iterable(texts), size)
        if len(vocabulary) == 2:
            raise TfrawError(
                f"every training text in {settings.dataset} is empty; "
                "is it the right `text_column`?"
            )
        length = max(map(len, texts))
        return Preprocessing(
            "words", (length,), task, "int32", vocabulary=vocabulary, columns=source.columns
        )
    if source.kind == "features":
        mean, deviation = inputs.mean(0, np.float64), inputs.std(0, np.float64)
        statistics = tuple(mean.tolist()), tuple(np.where(deviation > 0, deviation, 1).tolist())
        return Preprocessing(
            "features", inputs.shape[1:], task, "float32", *statistics, columns=source.columns
        )
    side, (*sides, channels) = settings.image_size, inputs.shape[1:]
    shape = (*((side, side) if side else sides), channels)
    scale = (255.0 if inputs.dtype == np.uint8 else 1.0,)
    is_digits = looks_like_mnist(inputs[:: 1 + len(inputs) // 500])
    return Preprocessing(
        "pictures", shape, task, inputs.dtype.name, scale=scale, is_digits=is_digits
    )


def looks_like_mnist(sample: np.ndarray) -> bool:
    """Whether pictures have MNIST's form: ink on black, in a 20 x 20 box, centred by its mass."""
    if sample.shape[1:] != (28, 28, 1) or sample.min() < 0:
        return False
    fits, spans = np.ones(len(sample), bool), []
    for axis in (1, 2):
        profile = sample.sum(axis=(axis, 3), dtype=np.float64)  # [pictures, 28]
        centre = profile @ np.arange(28) / np.maximum(profile.sum(1), 1e-9)
        fits &= np.abs(centre - 14) <= 0.6
        spans.append(np.count_nonzero(profile, axis=1))
    return bool(np.mean(fits & (np.abs(np.maximum(*spans) - 19.5) < 1)) > 0.9)


def encode(examples: Examples, preprocessing: Preprocessing) -> Split:
    return Split(
        encode_inputs(examples.inputs, preprocessing),
        preprocessing.task.encode(examples.labels),
    )


def encode_inputs(inputs: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """Inputs in the form that the network takes."""
    if preprocessing.kind == "words":
        return tokens.encode_words(inputs.tolist(), preprocessing)
    if preprocessing.kind == "pictures":
        return pictures.conformed(inputs, preprocessing.shape, preprocessing.dtype)
    if inputs.shape[1:] != preprocessing.shape:
        raise TfrawError(
            f"these examples have shape {list(inputs.shape[1:])}, and the model takes "
            f"{list(preprocessing.shape)}"
        )
    return inputs.astype(preprocessing.dtype, copy=False)
