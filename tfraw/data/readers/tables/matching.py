"""Find a trained run's columns in another table. What each one is was decided in training."""

import math

from tfraw.data.dataset import Caution, Preprocessing
from tfraw.data.encoders import features
from tfraw.data.readers.tables import contents, roles
from tfraw.data.readers.tables.cells import Column, Table
from tfraw.data.readers.tables.layout import LABEL_NAMES, key
from tfraw.errors import TfrawError, listed


def matched(
    table: Table, data: Preprocessing, label: list[Column], needs_label: bool
) -> tuple[list[Column], list[Column]]:
    """The inputs and the label: by name, by place, or last of all by what they hold."""
    by_name = _by_training_name(table, data)
    missing = [name for name in data.columns if key(name) not in by_name]
    if data.columns and not missing:
        inputs = [by_name[key(name)] for name in data.columns]
        saved = data.table.labels if data.table else ()
        label = label or [by_name[key(name)] for name in saved if key(name) in by_name]
        if needs_label and not label:
            others = [column for column in table.columns if column not in inputs]
            named = [column for column in others if key(column.name) in LABEL_NAMES]
            if saved and not named:  # a column that is merely left over may be anything
                raise TfrawError(
                    f"{table.source} has no column {listed(map(repr, saved))} to score against; "
                    "name its label with `label_column`, or use predict"
                )
            label = [_label_among(table, named or others, data)]
        return inputs, label
    if by_name and missing and data.kind == "features":
        raise TfrawError(
            f"{table.source} lacks columns that the model was trained on: {listed(missing)}"
        )

    filled = [c for c in table.columns if not (c in label or contents.is_empty(c))]
    expected = (len(data.columns) or math.prod(data.shape)) + (needs_label and not label)
    usable = filled if len(filled) == expected > 2 else [c for c in filled if not contents.is_id(c)]
    sole = _sole_input(table, usable, data)
    others = [column for column in usable if column is not sole]
    is_square = any(math.sqrt(len(usable) / channels) % 1 == 0 for channels in (1, 3))
    is_bare = len(usable) == (len(data.columns) or math.prod(data.shape))
    if not label and (needs_label or not (sole or is_bare or (is_square and len(data.shape) == 3))):
        named = [c for c in others if key(c.name) in (*LABEL_NAMES, "class", "category")]
        ends = others if sole else list(dict.fromkeys(others[:1] + others[-1:]))
        label = [_label_among(table, named or ends, data)]
    inputs = [sole] if sole else [column for column in usable if column not in label]
    if data.features and len(inputs) != len(data.features):
        raise TfrawError(
            f"{table.source} has {len(inputs)} inputs; expected {listed(data.columns)}"
        )
    return contents.in_pixel_order(inputs), label


def unseen_words(inputs: list[Column], data: Preprocessing) -> list[str]:
    """A note for each column with words that the model cannot tell apart."""
    notes: list[str] = []
    for column, feature in zip(inputs, data.features, strict=False):
        if 0 < len(feature.categories) < features.MOST_CATEGORIES:
            words = [w for w in column.counts() if feature.category_of(w) not in feature.categories]
            said = (
                f"column {column.name!r} has {listed(map(repr, words))}, which training never saw"
            )
            notes += [Caution(said)] if words else []
    return notes


def _by_training_name(table: Table, data: Preprocessing) -> dict[str, Column]:
    """Where either table has no header, one with as many columns has them in the same places."""
    form, keys = data.table, [key(name) for name in data.columns]
    if len(set(keys)) < len(keys):  # repeated names can only go by place
        return {}
    if table.has_header and (form is None or form.has_header):
        return {key(column.name): column for column in table.columns}
    for names in (form.names, [n for n in form.names if n not in form.labels]) if form else ():
        if len(names) == len(table.columns) > 1:
            return dict(zip(map(key, names), table.columns, strict=True))
    return {}


def _sole_input(table: Table, columns: list[Column], data: Preprocessing) -> Column | None:
    if not data.is_text:
        return next((c for c in columns if contents.content_of(c) in ("paths", "pixels")), None)
    prose = [column for column in columns if contents.content_of(column) == "prose"]
    likely = prose or sorted(columns, key=lambda column: len(" ".join(column.texts()[:300])))[-1:]
    # Alone, a short first cell could be a text as well as a header, and every id hangs on that.
    is_alone = len(table.columns) == 1 and not table.has_header
    if len(likely) != 1 or (is_alone and len(likely[0].texts()[0].split()) < 4):
        name = data.columns[0] if data.columns and not data.columns[0].isdecimal() else "text"
        raise TfrawError(f"cannot tell where the texts of {table.source} are; head them {name!r}")
    return likely[0]


def _label_among(table: Table, columns: list[Column], data: Preprocessing) -> Column:
    """The one that holds the run's classes."""
    known = {label.casefold() for label in data.classes}
    found = {c: {word.casefold().removesuffix(".0") for word in c.counts()} for c in columns}
    fitting = [column for column in columns if found[column] <= known] or columns
    likely = [column for column in fitting if len(found[column]) > 1] or fitting
    likely = [column for column in likely if key(column.name) in LABEL_NAMES] or likely
    if len(likely) != 1:
        raise TfrawError(
            f"the label of {table.source} could be {roles.names_of(likely) or 'missing'}; "
            "choose with `label_column`"
        )
    return likely[0]
