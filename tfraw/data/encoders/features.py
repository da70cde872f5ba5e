"""Features and sequences: missing values filled, words made one-hot, numbers standardised."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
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
    offset: tuple[float, ...]
    if features:
        values, offset = _encode_table(inputs, features), (0.0,)
    else:
        offset = tuple(map(_offset, rows.spread(inputs).reshape(-1, inputs.shape[-1]).T))
        values = (
            rows.mapped(lambda part: part - np.array(offset), inputs) if any(offset) else inputs
        )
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
    return {
        "shape": values.shape[1:],
        "dtype": "float32",
        "features": features,
        "offset": offset if any(offset) else (0.0,),
        **statistics,
    }


def encode(inputs: Any, data: Preprocessing) -> np.ndarray:
    if hasattr(inputs, "columns"):
        inputs = _encode_table(inputs, data.features or (None,) * len(inputs.columns))
    if inputs.shape[1:] != data.shape:
        raise TfrawError(
            f"these examples have shape {list(inputs.shape[1:])}, and the model takes "
            f"{list(data.shape)}"
        )
    return np.asarray(inputs - np.array(data.offset) if any(data.offset) else inputs, np.float32)


def described(feature: Feature) -> str:
    if feature.categories:
        missing = ", one of them for missing values" if "" in feature.categories else ""
        return f"{len(feature.categories)} categories{missing}"
    missing = f"; missing values become {feature.fill:.4g}, and are marked" * feature.marks_gaps
    return f"{'a date, as a number of days' if feature.is_date else 'a number'}{missing}"


def decoded(example: np.ndarray, data: Preprocessing) -> list[tuple[str, str, slice]]:
    """Each column's name, its cell as text, and its place in an encoded example."""
    features = data.features or [Feature()] * len(example)
    names = data.columns or [f"x{number}" for number in range(1, len(features) + 1)]
    cells, start = [], 0
    example = example + np.array(data.offset)
    for name, feature in zip(names, features, strict=True):
        values = example[place := slice(start, start := start + feature.width)]
        number = values[0] + feature.offset
        if feature.categories:
            cell = (*feature.categories, "(other)")[values.argmax()]
        elif feature.marks_gaps and values[1]:
            cell = ""
        elif feature.is_date:
            cell = str(np.datetime64(round(1440 * number), "m")).removesuffix("T00:00")
        else:
            cell = f"{number:.{13 if feature.offset or any(data.offset) else 6}g}"
        cells.append((name, cell, place))
    return cells


def codes_of(column: Any) -> np.ndarray:
    """A number for each row, which is the same where the cells have one value."""
    values = column.values
    if not column.is_numeric:
        values = list(map(Feature(keeps_case=case_matters(column.words)).category_of, column.words))
    return np.unique(values, return_inverse=True)[1][column.codes]


def case_matters(words: Iterable[str]) -> bool:
    """Whether two words differ by case alone, in a way that no shift key explains.

    Male, male and MALE are one word. AA and Aa, or AaBb and aabb, are two.
    """
    spellings = defaultdict(set)
    for word in words:
        spellings[word.casefold()].add(word)
    return any(
        len(set(folded)) == 1 < len(folded)
        or word not in (word.lower(), word.upper(), word.title(), word.capitalize())
        for folded, alike in spellings.items()
        if len(alike) > 1
        for word in alike
    )


def _offset(values: np.ndarray) -> float:
    """Float32 has seven digits, and a timestamp's differences lie beyond them."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    return low if abs(low) > 10_000 * (high - low) > 0 else 0.0


def _fit_column(column: Any) -> Feature:
    if column.is_numeric:
        values = column.numbers()
        given = values[~np.isnan(values)]
        fill = float(np.median(given)) if len(given) else 0.0
        return Feature(
            fill, len(given) < len(values), offset=_offset(given), is_date=column.is_date
        )
    feature = Feature(keeps_case=case_matters(words := column.counts()))
    counts: Counter[str] = Counter()
    for word, count in words.items():
        counts[feature.category_of(word)] += count
    commonest = sorted(counts, key=lambda word: (-counts[word], word))[:MOST_CATEGORIES]
    return replace(feature, categories=tuple(commonest))


def _encode_table(table: Any, features: tuple[Feature | None, ...]) -> np.ndarray:
    """A model that was trained on bare numbers has no `Feature`s, and so fills no missing value."""
    width = sum((feature or Feature()).width for feature in features)
    memory.require(
        12 * len(table) * width, f"{len(table):,} rows of {width:,}", "set `max_examples`"
    )
    pairs = list(zip(table.columns, features, strict=True))
    numeric = [column for column, feature in pairs if not (feature and feature.categories)]
    table.refuse(table.not_numbers(numeric, allows_missing=all(features)))
    for column, feature in pairs:
        if feature and not feature.categories and feature.is_date != column.is_date:
            what = f"expected {'a date, such as 2024-12-31' if feature.is_date else 'a number'}"
            table.refuse(table.problem(column, ~np.isnan(column.numbers()), what))
    encoded, start = np.zeros([len(table), width], np.float32), 0
    for column, feature in pairs:
        feature = feature or Feature()
        if feature.categories:
            place = {word: index for index, word in enumerate(feature.categories)}
            places = [place.get(feature.category_of(word), len(place)) for word in column.words]
            encoded[np.arange(len(table)), start + np.array(places)[column.codes]] = 1
        else:
            is_missing = np.isnan(values := column.numbers())
            encoded[:, start] = np.where(is_missing, feature.fill, values) - feature.offset
            encoded[:, start + 1 : start + feature.width] = is_missing[:, None]
        start += feature.width
    return encoded
