"""Features, and sequences of them: gaps filled, words made one-hot, numbers standardised."""

import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from tfraw import memory
from tfraw.data import rows
from tfraw.data.dataset import Feature, Preprocessing
from tfraw.errors import TfrawError

MOST_CATEGORIES = 100  # of a column; the rarer ones share the place of the unseen


def fit(inputs: Any) -> dict[str, Any]:
    """The fields of a `Preprocessing`, for an array or for the columns of a table."""
    features = tuple(map(_fit_column, getattr(inputs, "columns", ())))
    values = _encode_table(inputs, features) if features else inputs
    count = values.shape[-1]

    def mean_of(function: Any) -> Any:
        parts = (chunk.reshape(-1, count).astype(np.float64) for chunk in rows.chunks(values))
        return sum(function(part).sum(0) for part in parts) / np.prod(values.shape[:-1])

    mean = mean_of(lambda part: part)
    deviation = np.sqrt(mean_of(lambda part: (part - mean) ** 2))
    scale = np.where(deviation > 1e-7 * np.abs(mean), deviation, np.maximum(np.abs(mean), 1))
    if features:  # a rare category, standardised, would be a huge number
        is_flag = np.concatenate([np.arange(f.width) >= (not f.categories) for f in features])
        mean, scale = np.where(is_flag, 0, mean), np.where(is_flag, 1, scale)
    statistics = {"mean": tuple(mean.tolist()), "scale": tuple(scale.tolist())}
    return {"shape": values.shape[1:], "dtype": "float32", "features": features, **statistics}


def encode(inputs: Any, data: Preprocessing) -> np.ndarray:
    if hasattr(inputs, "columns"):
        inputs = _encode_table(inputs, data.features or (None,) * len(inputs.columns))
    if inputs.shape[1:] != data.shape:
        raise TfrawError(
            f"these examples have shape {list(inputs.shape[1:])}, and the model takes "
            f"{list(data.shape)}"
        )
    return np.asarray(inputs, np.float32)


def described(feature: Feature) -> str:
    if feature.categories:
        gaps = ", one of them for gaps" if "" in feature.categories else ""
        return f"{len(feature.categories)} categories{gaps}"
    gaps = f"; gaps become {feature.fill:.4g}, and are marked" if feature.marks_gaps else ""
    return f"a number{gaps}"


def decoded(example: np.ndarray, data: Preprocessing) -> list[tuple[str, str, slice]]:
    """Each column's name, its cell as text, and its place in an encoded example."""
    features = data.features or [Feature()] * len(example)
    names = data.columns or [f"x{number}" for number in range(1, len(features) + 1)]
    cells, start = [], 0
    for name, feature in zip(names, features, strict=True):
        values = example[place := slice(start, start := start + feature.width)]
        number = "" if feature.marks_gaps and values[1] else f"{values[0]:.6g}"
        word = (*feature.categories, "(other)")[values.argmax()] if feature.categories else None
        cells.append((name, number if word is None else word, place))
    return cells


def category_of(word: str) -> str:
    """Male, MALE and "male." are one category, as are 1 and 1.0; a and A are two."""
    word = unicodedata.normalize("NFKC", word)
    return word.casefold().removesuffix(".").removesuffix(".0") if len(word) > 1 else word


def _fit_column(column: Any) -> Feature:
    if column.is_numeric:
        values = column.numbers()
        is_gap = np.isnan(values)
        return Feature(0 if is_gap.all() else float(np.median(values[~is_gap])), bool(is_gap.any()))
    counts: Counter[str] = Counter()
    for word, count in column.counts().items():
        counts[category_of(word)] += count
    commonest = sorted(counts, key=lambda word: (-counts[word], word))[:MOST_CATEGORIES]
    return Feature(categories=tuple(commonest))


def _encode_table(table: Any, features: tuple[Feature | None, ...]) -> np.ndarray:
    """A model that was trained on bare numbers has no `Feature`s, and so nothing to fill a gap."""
    width = sum((feature or Feature()).width for feature in features)
    memory.require(
        12 * len(table) * width, f"{len(table):,} rows of {width:,}", "set `max_examples`"
    )
    pairs = list(zip(table.columns, features, strict=True))
    numeric = [column for column, feature in pairs if not (feature and feature.categories)]
    table.refuse(table.not_numbers(numeric, allows_gaps=all(features)))
    encoded, start = np.zeros([len(table), width], np.float32), 0
    for column, feature in pairs:
        feature = feature or Feature()
        if feature.categories:
            place = {word: index for index, word in enumerate(feature.categories)}
            places = [place.get(category_of(word), len(place)) for word in column.words]
            encoded[np.arange(len(table)), start + np.array(places)[column.codes]] = 1
        else:
            is_gap = np.isnan(values := column.numbers())
            encoded[:, start] = np.where(is_gap, feature.fill, values)
            encoded[:, start + 1 : start + feature.width] = is_gap[:, None]
        start += feature.width
    return encoded
