"""What each column of a training table is: the label, an input, or of no use.

That changes what is learnt, so it is taken from a flag or from a name, and otherwise asked.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfraw.data.dataset import Request
from tfraw.data.readers.tables import contents
from tfraw.data.readers.tables.cells import Column, Table
from tfraw.data.readers.tables.layout import LABEL_NAMES, TEXT_NAMES, key
from tfraw.errors import TfrawError, listed, unknown


class Roles(NamedTuple):
    inputs: list[Column]
    label: list[Column]
    notes: list[str]
    kind: str | None = None  # of the examples, where the columns' contents do not show it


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


def assigned(table: Table, label: list[Column], request: Request) -> Roles:
    text, kept, ignored = (
        chosen(table, setting, getattr(request.settings, setting))
        for setting in ("text_column", "keep_columns", "ignore_columns")
    )
    if len(table.columns) < 2:
        raise TfrawError(
            f"{table.source} has one column; expected inputs and a label, separated by commas, "
            "semicolons or tabs"
        )
    unused = dict.fromkeys(ignored, "as asked")
    for column in (c for c in table.columns if c not in (*label, *text, *kept, *ignored)):
        if reason := contents.why_no_data(column, is_only_input=len(table.columns) == 2):
            unused[column] = reason
        elif _is_unnamed_index(table, column):
            unused[column] = "an index with no name, as pandas writes it"
    columns = [column for column in table.columns if column not in unused]
    if columns and not (label and text):
        _refuse_a_spill(table, columns[-1])
    label = label or [_label(table, [column for column in columns if column not in text], kept)]
    columns = [column for column in columns if column not in label]
    sole = text[0] if text else _sole_input(table, columns, request)
    for column in (c for c in columns if c is not sole and (sole or c not in kept)):
        if reason := "beside a text or an image" if sole else contents.why_no_feature(column):
            unused[column] = reason
    inputs, kind = [sole] if sole else [column for column in columns if column not in unused], None
    if not inputs:
        inputs, kind = [_file_names(table, [c for c in unused if c not in ignored])], "pictures"
        del unused[inputs[0]]
    elif not sole:
        _ask_about_features(table, [c for c in inputs if c not in kept], len(inputs) == 1)
    groups = {why: [c.name for c in unused if unused[c] == why] for why in unused.values()}
    notes = [f"left out {listed(names, 30)}: {why}" for why, names in groups.items()]
    graded = [c for c in kept if np.isinf(c.values).any() and len(c.values) <= 30]  # 0, 1, 2, 3+
    inputs = [replace(c, is_numeric=False) if c in graded else c for c in inputs]
    return Roles(contents.in_pixel_order(inputs), label, notes, kind)


def _is_unnamed_index(table: Table, column: Column) -> bool:
    """Its rows may have been dropped and shuffled, and still it tells where each once stood."""
    first, second, *_ = table.columns
    is_unnamed = table.has_header and column is first and (first.name, second.name) != ("1", "2")
    is_number = first.is_numeric and not first.is_date
    return is_unnamed and first.name == "1" and is_number and len(first.counts()) == len(table)


def _label(table: Table, columns: list[Column], kept: list[Column]) -> Column:
    """The column whose name says so, or else the only one that could be."""
    names = {key(column.name) for column in columns}
    plain = names & {"label", "labels"} or names & {"target"}
    others = set(LABEL_NAMES) - ({"y"} if "x" in names and len(columns) > 2 else set())
    named = [column for column in columns if key(column.name) in (plain or others)]
    if named := named or [column for column in columns[-1:] if key(column.name) == "class"]:
        candidates = named
    elif not table.has_header or all(name.isdecimal() for name in names):
        # With no names, the label is at an end; and rows of numbers that end in a word end in it.
        ends = columns[-1:] if [c for c in columns if not c.is_numeric] == columns[-1:] else []
        candidates = list(filter(contents.could_be_label, ends))
        candidates = candidates or list(
            filter(contents.could_be_label, columns[:1] + columns[1:][-1:])
        )
    else:
        pixels = [column for column in columns if contents.is_named_as_pixel(column)]
        inputs = {*kept, *(pixels if contents.are_named_as_pixels(pixels) else ())}
        candidates = [c for c in columns if c not in inputs and contents.could_be_label(c)]
    if len(candidates) == 1:
        return candidates[0]
    shown = [column.name for column in candidates or table.columns]
    shown = shown if len(shown) <= 30 else [*shown[:15], "...", *shown[-5:]]
    raise TfrawError(
        f"which column of {table.source} is the label? It could be {listed(shown, 30)}; name it, "
        f"as in `label_column={shown[-1]}`"
    )


def _sole_input(table: Table, columns: list[Column], request: Request) -> Column | None:
    """The column that holds each whole example, as a text or an image, if there is one."""
    content = {column: contents.content_of(column) for column in columns}
    likely = [column for column in columns if content[column] in ("pixels", "paths")]
    prose = [column for column in columns if content[column] == "prose"]
    named = [column for column in prose if key(column.name) in TEXT_NAMES]
    if request.kind == "words":
        likely = named or prose or [column for column in columns if not column.is_numeric]
    elif not (likely or request.kind or request.hint):
        likely = [column for column in named if key(column.name) == "text"]
        if not likely and all(map(contents.why_no_feature, columns)):
            likely = named or prose
        elif named and not likely:
            raise TfrawError(
                f"{table.source} has a text and other features; learn from the text with "
                f"`text_column={named[0].name}`, or from the rest with "
                f"`ignore_columns={named[0].name}`"
            )
    if len(likely) > 1 or (request.kind == "words" and not likely):
        raise TfrawError(
            f"the input of {table.source} could be {names_of(likely) or 'no column'}; choose with "
            "`text_column` or `ignore_columns`"
        )
    return next(iter(likely), None)


def _file_names(table: Table, unused: list[Column]) -> Column:
    """A table of only ids and labels describes the images that those ids name."""
    ids = (c for c in unused if contents.ID.fullmatch(c.name) or len(c.counts()) == len(table))
    if (found := next(ids, None)) is None:
        raise TfrawError(f"no column of {table.source} is left to learn from; see `keep_columns`")
    return found


def _ask_about_features(table: Table, columns: list[Column], is_alone: bool) -> None:
    problems = []
    for column in columns:
        name = column.name
        if column.is_date and is_alone:
            problems.append(
                f"the only input is the date in {name!r}, from which a network cannot forecast; "
                'cut the series into windows, as "Time series" in docs/data.md shows'
            )
        elif contents.has_other_dates(column):
            what = f"write dates as 2024-12-31, or add `ignore_columns={name}`"
            problems += table.problem(column, column.texts() != "", what)
        elif contents.may_count_rows(column) and not is_alone:
            problems.append(
                f"column {name!r} could be a measurement, or only number the rows and so give "
                f"the label away; choose with `keep_columns={name}` or `ignore_columns={name}`"
            )
    table.refuse(problems)


def _refuse_a_spill(table: Table, last: Column) -> None:
    """A few words under no name, at the far end, are the rest of a text that has a separator."""
    is_filled = ~np.isnan(last.numbers())
    if last.name.isdecimal() and not last.is_numeric and is_filled.mean() < 0.2:
        what = (
            "the row spills over; quote any text that holds the separator, or name the "
            "`label_column` and the `text_column`"
        )
        table.refuse(table.problem(last, is_filled, what))


def names_of(columns: list[Column]) -> str:
    return " or ".join(f"column {column.name!r}" for column in columns[:12])
