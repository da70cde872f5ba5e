"""A table's rows as labelled examples, and as inputs for a trained run."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfraw.data import splitting
from tfraw.data.dataset import Examples, Request, Source, TableForm
from tfraw.data.readers import arrays, folders, image_files, images
from tfraw.data.readers.tables import checks, contents, files, matching, roles, targets
from tfraw.data.readers.tables.cells import Column, Table
from tfraw.data.readers.tables.layout import key
from tfraw.errors import TfrawError


def read(given: Any, request: Request, sizes: dict[str, int] | None = None) -> Source:
    """A file or a DataFrame, which may hold several splits of these `sizes`, one after another."""
    settings, like = request.settings, request.like
    table = files.read(given, request)
    label = roles.chosen(table, "label_column", settings.label_column)
    if like:
        inputs, label = matching.matched(table, like, label, needs_label=True)
        notes = matching.unseen_words(inputs, like)
    else:
        inputs, label, notes, kind = roles.assigned(table, label, request)
        request = replace(request, kind=request.kind or kind)
    if request.asks:
        checks.require_usable(table, inputs, label, request)
    y = targets.read(table, label, inputs, request, notes)
    times = _times_of(table, label, given)
    everything = Examples(_inputs_of(table, inputs, given, request), y, times)
    sizes, splits, start = sizes or {"train": len(table)}, {}, 0
    if sum(sizes.values()) != len(table):
        raise TfrawError("the DataFrames have empty rows; drop them")
    for name, size in sizes.items():
        splits[name] = everything.take(slice(start, start := start + size))
    source = _as_source(splits, request)
    ids = (c.name for c in table.columns if c not in (*inputs, *label) and contents.is_id(c))
    form = TableForm(
        _names(table.columns),
        table.has_header,
        _names(label),
        next(ids, None),
        files.decimal_mark_of(request),
    )
    rows = f"{len(table):,} rows, {'under a' if table.has_header else 'with no'} header"
    notes = [rows, *table.notes, *notes, *source.notes]
    return replace(source, notes=tuple(notes), columns=_names(inputs), table=form)


def read_frames(parts: dict[Any, Any], request: Request) -> Source:
    """For each split a DataFrame, or one and its labels."""
    import pandas

    frames = []
    for part in parts.values():
        if isinstance(part, tuple | list) and arrays.is_frame(part[0]):
            name = str(getattr(part[1], "name", None) or "label")
            if name in map(str, part[0].columns) or np.shape(part[1]) != (len(part[0]),):
                raise TfrawError(f"expected a label for each row, and no {name!r} among the inputs")
            part = part[0].assign(**{name: np.asarray(part[1])})
            request = replace(request, settings=replace(request.settings, label_column=name))
        frames.append(part)
        if not arrays.is_frame(part) or set(part.columns) != set(frames[0].columns):
            raise TfrawError("every split must be a DataFrame, and have the same columns")
    return read(pandas.concat(frames), request, dict(zip(parts, map(len, frames), strict=True)))


def read_unlabelled(given: Any, request: Request) -> tuple[Any, Column | None, Table]:
    """A table's inputs for a trained run, whether or not it has labels too; and its ids."""
    assert request.like
    saved = key(request.like.table.id or "") if request.like.table else None
    if arrays.is_frame(given) and (index := given.index.name) and index not in given.columns:
        is_id = key(str(index)) == saved or contents.ID.fullmatch(str(index))
        given = given.reset_index() if is_id else given
    table = files.read(given, request)
    label = roles.chosen(table, "label_column", request.settings.label_column)
    inputs, label = matching.matched(table, request.like, label, needs_label=False)
    others = [column for column in table.columns if column not in (*inputs, *label)]
    ids = [column for column in others if key(column.name) == saved]
    ids += [column for column in others if contents.ID.fullmatch(column.name)]
    ids += [
        column
        for column in inputs
        if request.kind == "pictures" and contents.content_of(column) in ("paths", "words")
    ]
    notes = (*table.notes, *matching.unseen_words(inputs, request.like))
    return (
        _inputs_of(table, inputs, given, request),
        next(iter(ids), None),
        replace(table, notes=notes),
    )


def _times_of(table: Table, label: list[Column], given: Any) -> np.ndarray | None:
    """The first dates. Where day and month cannot be told apart, the rows' order stands in."""
    if dates := [column for column in table.columns if column.is_date and column not in label]:
        return dates[0].numbers()
    if arrays.is_frame(given) and given.index.dtype.kind == "M":
        return np.asarray(given.index.argsort().argsort()[table.row_numbers - 1])
    return table.row_numbers if any(map(contents.has_other_dates, table.columns)) else None


def _inputs_of(table: Table, columns: list[Column], given: Any, request: Request) -> Any:
    """Texts, paths, an array of pixels, or for features the columns themselves."""
    content = contents.content_of(columns[0]) if len(columns) == 1 else None
    if request.kind == "words" or (content == "prose" and not request.kind):
        return columns[0].texts()
    if content == "pixels":
        return arrays.as_inputs([np.array(cell.split(), np.float32) for cell in columns[0].texts()])
    if content == "paths" or (content and request.kind == "pictures"):
        beside = given.parent if isinstance(given, Path) else Path()
        return _found(table, columns[0], request.folder or beside)
    if request.kind == "features" or not (request.kind or _are_pixels(table, columns, request)):
        return replace(table, columns=tuple(columns))
    table.refuse(table.not_numbers(columns, allows_missing=False))
    values = np.concatenate([column.values[np.isfinite(column.values)] for column in columns])
    dtype = np.uint8 if np.array_equal(values.clip(0, 255).round(), values) else np.float32
    by_column = [np.nan_to_num(c.values, posinf=0).astype(dtype)[c.codes] for c in columns]
    return np.ascontiguousarray(np.array(by_column).T)


def _as_source(splits: dict[str, Examples], request: Request) -> Source:
    inputs = splits["train"].inputs
    if isinstance(inputs, Table):
        return Source("features", splits)
    if isinstance(inputs[0], Path):
        for name, split in splits.items():
            splits[name] = split.take(splitting.kept(split.labels, request.settings))
        return image_files.read(splits, request, [])
    kind = "pictures" if inputs.ndim > 1 else "words"
    return replace(arrays.as_source(splits, request, kind), origin="table")


def _are_pixels(table: Table, columns: list[Column], request: Request) -> bool:
    if not (contents.are_named_as_pixels(columns) and all(c.is_numeric for c in columns)):
        return False
    is_said = request.hint != "features" and columns[0].name.lower().startswith(("pix", "px"))
    sample = np.column_stack([c.values[c.codes[:: 1 + len(table) // 500]] for c in columns])
    hinted = replace(request, hint="pictures") if is_said else request
    return bool(np.isfinite(sample).all()) and arrays.are_flat_images(sample, hinted)


def _found(table: Table, column: Column, folder: Path) -> np.ndarray:
    """Each path from the table's folder, or else the one image of that name or stem below it."""
    paths = [folder / cell.replace("\\", "/") for cell in column.texts()]
    if not all(path.is_file() for path in paths):
        below = defaultdict(list)
        for file in folders.with_suffix(folders.files_in(folder), images.SUFFIXES):
            below[file.name].append(file)
            below[file.stem].append(file)
        paths = [p if p.is_file() or len(below[p.name]) != 1 else below[p.name][0] for p in paths]
    what = f"{folder} has no such image, or several; for other inputs, see `keep_columns`"
    table.refuse(table.problem(column, np.array([not path.is_file() for path in paths]), what))
    return np.array(paths, object)


def _names(columns: Any) -> tuple[str, ...]:
    return tuple(column.name for column in columns)
