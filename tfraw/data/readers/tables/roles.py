"""Decide what each column of a training table is: the label, an input, or of no use."""

import itertools
from dataclasses import replace

import numpy as np

from tfraw.data.dataset import Request
from tfraw.data.readers.tables import contents
from tfraw.data.readers.tables.cells import Column, Table
from tfraw.data.readers.tables.layout import LABEL_NAMES, TEXT_NAMES, WEAK_LABEL_NAMES, key
from tfraw.errors import TfrawError, listed, unknown


def chosen(table: Table, setting: str, choices: str | None) -> list[Column]:
    """The columns that a setting names, with commas between them."""
    by_name = {key(column.name): column for column in reversed(table.columns)}
    by_place = {"first": table.columns[0], "last": table.columns[-1]}
    by_name = by_place | {str(n): column for n, column in enumerate(table.columns, 1)} | by_name
    names = [choices] if choices and key(choices) in by_name else (choices or "").split(",")
    for name in names:
        if name and key(name) not in by_name:
            raise unknown(f"`{setting}`", name, [*(each.name for each in table.columns), *by_place])
    return [by_name[key(name)] for name in names if name]


def assigned(
    table: Table, label: list[Column], request: Request
) -> tuple[list[Column], list[Column], list[str]]:
    """The inputs and the label, and notes on why any other column is left out."""
    text, kept, ignored = (
        chosen(table, setting, getattr(request.settings, setting))
        for setting in ("text_column", "keep_columns", "ignore_columns")
    )
    unused = dict.fromkeys(ignored, "as asked")
    for column in (c for c in table.columns if c not in (*label, *text, *kept, *ignored)):
        if contents.is_empty(column):
            unused[column] = "empty"
        elif len(table.columns) > 2 and contents.is_id(column):
            unused[column] = "an id, or a count of the rows"
    if len(columns := [column for column in table.columns if column not in unused]) < 2:
        raise TfrawError(
            f"{table.source} has one column to use; expected inputs and a label, separated by "
            "commas, semicolons or tabs"
        )
    _refuse_a_spill(table, columns[-1])
    label = label or [_guess_label(table, [c for c in columns if c not in (*text, *kept)])]
    columns = [column for column in columns if column not in label]
    sole = text[0] if text else _sole_input(table, columns, request)
    for column in (c for c in columns if c is not sole and (sole or c not in kept)):
        if reason := "beside a text or a picture" if sole else contents.why_no_feature(column):
            unused[column] = reason
    if not (inputs := [column for column in columns if column not in unused]):
        raise TfrawError(f"no column of {table.source} is left to learn from; see `keep_columns`")
    groups = {why: [c.name for c in unused if unused[c] == why] for why in unused.values()}
    notes = [f"left out {listed(names, 30)}: {why}" for why, names in groups.items()]
    graded = [c for c in kept if np.isinf(c.values).any() and len(c.values) <= 30]  # 0, 1, 2, 3+
    inputs = [replace(c, is_numeric=False) if c in graded else c for c in inputs]
    return contents.in_pixel_order(inputs), label, notes


def _refuse_a_spill(table: Table, last: Column) -> None:
    """A few words under no name, at the far end, are the rest of a text that has a separator."""
    is_filled = ~np.isnan(last.numbers())
    if last.name.isdecimal() and not last.is_numeric and is_filled.mean() < 0.2:
        what = "the row spills over; quote any text that holds the separator"
        table.refuse(table.problem(last, is_filled, what))


def _sole_input(table: Table, columns: list[Column], request: Request) -> Column | None:
    """The column that holds each whole example, as a text or a picture, if there is one."""
    content = {column: contents.content_of(column) for column in columns}
    likely = [column for column in columns if content[column] in ("pixels", "paths")]
    prose = [column for column in columns if content[column] == "prose"]
    named = [column for column in prose if key(column.name) in TEXT_NAMES]
    is_alone = all(contents.why_no_feature(column) for column in columns)
    is_text = (named and len(columns) <= 3) or (prose and is_alone)
    if request.kind == "words" or (is_text and not (likely or request.kind or request.hint)):
        likely = named or prose or [column for column in columns if not column.is_numeric]
    if len(likely) > 1 or (request.kind == "words" and not likely):
        raise TfrawError(
            f"the input of {table.source} could be {spelt(likely) or 'no column'}; choose with "
            "`text_column` or `ignore_columns`"
        )
    return next(iter(likely), None)


def _guess_label(table: Table, columns: list[Column]) -> Column:
    """The column with a label's name, or else the only one that could well be the label."""
    named = [column for column in columns if key(column.name) in LABEL_NAMES]
    if len(columns) > 2 and any(key(column.name) == "x" for column in columns):
        named = [column for column in named if key(column.name) != "y"]  # it is a coordinate
    likely = [column for column in named if key(column.name) in LABEL_NAMES[:2]] or named
    is_wide, last = len(columns) > 64, columns[-1]
    ends = [c for c in dict.fromkeys((columns[0], last)) if contents.repeats(c, is_wide)]
    weak = [column for column in columns if key(column.name) in WEAK_LABEL_NAMES]
    is_certain = bool(likely or weak or ends)
    if not likely and weak:
        likely = [last] if last in weak else list(dict.fromkeys([*weak, *ends]))
    elif not likely and not is_wide:
        inner = [c for c in columns[1:-1] if table.has_header and contents.repeats(c, False)]
        inner = [c for c in inner if not c.is_numeric or len(c.counts()) == 2]
        measured = [last] * last.is_numeric  # a regression's label is usually last
        likely = [column for column in columns if column in (*ends, *inner, *measured)]
    likely = [c for c in likely or ends if not contents.is_wordy(c)] or likely or ends
    one_hot = max((_one_hot_around(column, columns) for column in likely), key=len, default=[])
    if len(likely) == 1 and is_certain and not one_hot:
        return likely[0]
    together = f". {listed(c.name for c in one_hot)} are one-hot: name them all, with commas"
    raise TfrawError(
        f"{table.source} has no column named label, and it could be {spelt(likely) or 'any'}"
        f"{' or another' * bool(likely)}; "
        f"choose with `label_column=NAME`, or a number, first or last{together * bool(one_hot)}"
    )


def _one_hot_around(label: Column, columns: list[Column]) -> list[Column]:
    runs = itertools.groupby(columns, lambda column: set(column.values[:4]) == {0, 1})
    flags = next(run for is_flag, group in runs if label in (run := list(group)))
    for start, stop in itertools.combinations(range(len(flags[:60]) + 1), 2):
        group = flags[start:stop]
        if (
            len(group) > 1
            and label in group
            and (np.sum([c.numbers() for c in group], 0) == 1).all()
        ):
            return group
    return []


def spelt(columns: list[Column]) -> str:
    return " or ".join(f"column {column.name!r}" for column in columns[:12])
