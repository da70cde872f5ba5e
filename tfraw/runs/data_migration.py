"""Read and split the data of a run of format 1 or 2 as its release did.

Those runs recorded only a fingerprint of each split, so the rules that made them live on here.
"""

import csv
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import python_calamine

from tfraw.data import loading, rows, splitting
from tfraw.data.dataset import Dataset, Preprocessing, Request, Source
from tfraw.data.encoders import pixels
from tfraw.data.readers import sources

_FEW_VALUES = 20


def load(version: int, request: Request, in_memory: Any) -> Dataset:
    data = request.like
    assert data
    source = (_read_format_1 if version == 1 else _read_format_2)(request, in_memory)
    source = loading.split(source, request, DRAWS[version](source, request))
    if version == 2 or data.kind != "pictures":
        return loading.encode(source, data)
    data = data if data.pixel_range else _with_pixel_range(data, source)
    dataset = loading.encode(source, data)
    was_resized = source.splits["train"].inputs.shape[1:] != data.shape
    if (
        data.dtype == "uint8"
        or data.pixel_source == "raw"
        or data.pixel_range != (0, 1)
        or was_resized
    ):
        return dataset
    rounded: dict[str, Any] = {
        name: replace(split, inputs=rows.mapped(_through_bytes, split.inputs))
        for name, split in dataset.splits.items()
    }
    return replace(dataset, **rounded)


def _read_format_1(request: Request, in_memory: Any) -> Source:
    """Of a stream, `max_examples` took the first examples and not a sample."""
    settings, tf = request.settings, sys.modules.get("tensorflow")
    parts = in_memory.values() if isinstance(in_memory, dict) else [in_memory]
    is_stream = tf and any(isinstance(part, tf.data.Dataset) for part in parts)
    if not (is_stream or sources.is_named_set(settings, in_memory)):
        return loading.read(request, in_memory)
    source = loading.read(
        replace(request, settings=replace(settings, max_examples=None)), in_memory
    )
    first = slice(settings.max_examples)
    return replace(source, splits={name: each.take(first) for name, each in source.splits.items()})


def _read_format_2(request: Request, in_memory: Any) -> Source:
    """Every table was read as CSV, a workbook with nothing in its merged ranges and error cells."""
    path = Path(request.settings.dataset).expanduser()
    suffix = path.suffix.lower()
    if suffix not in (*sources.WORKBOOKS, *sources.JSON_LINES, *sources.CONVERSIONS):
        return loading.read(request, in_memory)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"{path.stem}.csv")
        settings = replace(request.settings, dataset=str(copy))
        try:
            if suffix in sources.WORKBOOKS:
                settings = replace(settings, encoding=None)
                _save_as_csv(path, copy)
            else:
                path.copy(copy)
        except OSError, python_calamine.CalamineError:
            return loading.read(request, in_memory)  # which names the cause
        return loading.read(replace(request, settings=settings, folder=path.parent), None)


def _save_as_csv(workbook: Path, path: Path) -> None:
    book = python_calamine.CalamineWorkbook.from_path(workbook)
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [str(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row]
            for row in max((sheet.to_python() for sheet in sheets), key=len)
        )


def _draw_format_1(source: Source, request: Request) -> splitting.Drawn:
    """Every example by itself, copies too."""
    everyone = np.arange(len(source.splits["train"].labels))
    return splitting.draw_groups(source, everyone, request.settings.seed)


def _draw_format_2(source: Source, request: Request) -> splitting.Drawn:
    """At random whatever the order. Copies were equal as text, and had to hold many values."""
    assert request.like
    inputs = source.splits["train"].inputs
    keys: Any
    if hasattr(inputs, "columns"):
        pairs = zip(inputs.columns, request.like.features, strict=False)
        has_copies = any(not f.categories and len(c.values) > _FEW_VALUES for c, f in pairs)
        keys = zip(*(column.codes.tolist() for column in inputs.columns), strict=True)
    elif inputs.dtype == object:
        has_copies, keys = True, (" ".join(text.casefold().split()) for text in inputs)
    else:
        has_copies = inputs.ndim > 2 or len(np.unique(rows.spread(inputs))) > _FEW_VALUES
        keys = (row.tobytes() for chunk in rows.chunks(inputs) for row in chunk)
    if not (has_copies and splitting.missing_splits(source)):
        return _draw_format_1(source, request)
    return splitting.draw_groups(source, splitting.first_equal(keys), request.settings.seed)


DRAWS: dict[int, splitting.Draw] = {1: _draw_format_1, 2: _draw_format_2}


def _with_pixel_range(data: Preprocessing, source: Source) -> Preprocessing:
    """Format 1 did not save its range. This is how it found it, in all of its splits."""
    splits = [each.inputs for each in source.splits.values()]
    low, high = (limit(limit(pixels.extremes(inputs)) for inputs in splits) for limit in (min, max))
    data = replace(data, planes=source.planes)
    if low < 0 or high > 65535:
        return replace(data, pixel_range=(0.0, 1.0), pixel_source="raw")
    white = 1.0 if high <= 1.001 else 255.0 if high <= 255.5 else 65535.0
    origin = pixels.source_of(splits[0].dtype, "array")
    return replace(data, pixel_range=(0.0, white), pixel_source=origin)


def _through_bytes(x: np.ndarray) -> np.ndarray:
    """Format 1 scaled floats up to 255 and back, which changes their last digit."""
    return x * np.float32(255) / np.float32(255)
