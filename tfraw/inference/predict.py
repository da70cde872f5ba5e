"""A trained network's predictions for images, folders, tables, texts or arrays."""

import csv
import itertools
import math
import os
import re
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfraw.config.settings import COUNT, Settings
from tfraw.data.dataset import Preprocessing
from tfraw.data.encoders.tokens import padded
from tfraw.errors import TfrawError, TfrawWarning
from tfraw.inference import sheets
from tfraw.inference.decoding import next_logits
from tfraw.inference.inputs import BLANK, Item, Reader
from tfraw.inference.run import Run, RunLike, open_run
from tfraw.outputs import new_file
from tfraw.tasks import Task


@dataclass(frozen=True)
class Prediction:
    """If an input is blank or cannot be read, `error` says so, and the rest is empty."""

    input: str
    label: str | None = None
    probability: float | None = None
    guesses: dict[str, float] = field(default_factory=dict)  # the likeliest classes
    value: float | list[float] | None = None  # of a regression; of a reconstruction, the pixels
    error: str | None = None

    @property
    def text(self) -> str:
        """The label or the value, as text."""
        values = () if self.value is None else np.ravel(self.value)
        return self.label or " ".join(f"{value:.7g}" for value in values)


def predict(
    run: RunLike,
    *inputs: Any,
    as_is: bool = False,
    sheet: str | os.PathLike[str] | None = None,
    submission: str | os.PathLike[str] | None = None,
    model: Any = None,
    task: Any = None,
    label_column: str | None = None,
    encoding: str | None = None,
    top: int = 3,
) -> list[Prediction]:
    """A prediction for each image, table row, text or array row, in the order given.

    For a model of MNIST's digits, an image is first put into MNIST's form, unless `as_is`.
    `sheet` saves an image of what the model saw, and `submission` a CSV of ids and labels.
    A language model reads each text's last window, or a published one its whole context.
    `guesses` has the `top` likeliest classes.
    """
    COUNT.check("top", top)
    sheet, submission = sheet and sheets.new_path(sheet), submission and new_file(submission)
    run = open_run(run, model, task)
    data = run.preprocessing
    if data.tokenizer and (sizes := run.settings.sizes):  # it reads more than its run's window
        data = replace(data, shape=(sizes["context"],))
    if data.kind != "pictures" and (sheet or as_is):
        raise TfrawError(f"`sheet` and `as_is` are for images, and this model reads {data.kind}")
    reader = Reader.of(data, Settings(label_column=label_column, encoding=encoding), as_is)
    flat = [each for given in inputs for each in (given if _is_list_of_inputs(given) else [given])]
    items = [item for given in flat for item in reader.items(given)]

    examples = [item.example for item in items if item.example is not None]
    if (
        data.is_text
        and not data.tokenizer
        and (unread := sum(example.max() <= 1 for example in examples))
    ):
        message = (
            f"texts with no word that the model knows: {unread:,}; their predictions mean nothing"
        )
        warnings.warn(message, TfrawWarning, stacklevel=2)
    outputs = _outputs(run, examples).astype(np.float64) if examples else None
    predicted = iter(() if outputs is None else np.asarray(run.task.postprocess(outputs)))
    predictions = [
        Prediction(item.name, error=item.problem)
        if item.example is None
        else Prediction(item.name, **run.task.prediction(next(predicted), top))
        for item in items
    ]
    if sheet:
        shown = zip(items[: sheets.MOST_TILES], predictions, strict=False)
        sheets.drawn([_tile(*pair, run.task) for pair in shown]).save(sheet)
    if submission and examples:
        _write_submission(Path(submission), items, predictions, data)
    return predictions


def _outputs(run: Run, examples: list[np.ndarray]) -> np.ndarray:
    data, logits = run.preprocessing, run.evaluator.logits
    if data.tokenizer:
        return np.stack([next_logits(run.network, ids) for ids in examples])
    if data.kind == "characters":
        return np.stack([logits(padded(ids, data)[None])[0, len(ids) - 1] for ids in examples])
    return logits(np.stack(examples))


def _is_list_of_inputs(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(
        isinstance(each, str | os.PathLike | Image.Image) for each in given
    )


def _tile(item: Item, prediction: Prediction, task: Task) -> sheets.Tile:
    name = Path(item.name).name
    if item.example is None:
        return sheets.Tile(name, [], [BLANK if item.problem == BLANK else "unreadable"])
    if (drawn := task.image_of(prediction.value)) is not None:
        return sheets.Tile(name, [item.example, drawn], [])
    lines = [f"{label[:12]}  {chance:.1%}" for label, chance in prediction.guesses.items()]
    return sheets.Tile(name, [item.example], lines[:3] or [prediction.text])


def _write_submission(
    path: Path, items: list[Item], predictions: list[Prediction], data: Preprocessing
) -> None:
    """Kaggle's form. Rows are numbered from 1, unless they have ids or file names."""
    id_name = "ImageId" if data.kind == "pictures" else "Id"
    id_name = items[0].row_id[0] if items[0].row_id else id_name
    count = 1 if data.classes else math.prod(data.task.output_shape)
    names = list(data.table.labels) if data.table and data.table.has_header else []
    if len(names) != count or (id_name, names) == ("ImageId", ["label"]):  # Kaggle's spelling
        names = ["Label"] if count == 1 else [f"Label{n}" for n in range(1, count + 1)]
    numbers = itertools.accumulate(1 + item.rows_skipped for item in items)
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_inert, [id_name, *names]))
        for number, item, prediction in zip(numbers, items, predictions, strict=True):
            cells = [prediction.text] if count == 1 else prediction.text.split() or [""] * count
            writer.writerow(map(_inert, [item.row_id[1] if item.row_id else str(number), *cells]))


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    is_number = re.fullmatch(r"[-+][\d.]*(e[-+]\d+)?", cell)
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number
    return f"'{cell}" if is_formula else cell
