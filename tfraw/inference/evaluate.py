"""Score a trained network: overall, class by class, and as a confusion matrix."""

import os
import warnings
from dataclasses import dataclass, field
from typing import Any

from tfraw.config.settings import READING
from tfraw.data.loading import load_other
from tfraw.errors import TfrawError, TfrawWarning, unknown
from tfraw.inference import sheets
from tfraw.inference.run import RunLike, open_run
from tfraw.runs import reloading
from tfraw.tasks.classify import ClassScore


@dataclass(frozen=True)
class Evaluation:
    """`confusion[i][j]` counts the examples of class i that were taken for class j."""

    split: str
    step: int
    examples: int
    loss: float
    accuracy: float | None = None
    classes: list[ClassScore] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    rmse: float | None = None
    r2: float | None = None
    baseline: float | None = (
        None  # the metric of the training split's majority class, or of its mean
    )
    interval: tuple[float, float] | None = None  # of the metric, with 95% confidence
    trained_on: float | None = None  # the share of these inputs that training had too, if any


def evaluate(
    run: RunLike,
    dataset: Any = None,
    split: str | None = None,
    model: Any = None,
    as_is: bool = False,
    sheet: str | os.PathLike[str] | None = None,
    task: Any = None,
    **reading: Any,
) -> Evaluation:
    """Evaluate a run on its own test split, or on another `dataset`, matching classes by name.

    Of another data set it takes the test split if there is one, and otherwise every example.
    `reading` may hold `data_dir`, `label_column`, `text_column`, `encoding` and `max_examples`.
    Image files are prepared as `predict` prepares them, unless `as_is`.
    `sheet` saves some images beside their reconstructions.
    """
    if split not in (None, "train", "validation", "test"):
        raise unknown("`split`", str(split), ("train", "validation", "test"))
    for name in reading:
        if name not in READING:
            raise unknown("argument", name, READING)
    if dataset is None and (reading or as_is):
        name = next(iter(reading), "as_is")
        raise TfrawError(f"`{name}` is for reading another `dataset`; drop it, or give one")
    sheet = sheet and sheets.new_path(sheet)
    run = open_run(run, model, task)
    if sheet and not run.task.labels_are_inputs:
        raise TfrawError("`sheet` shows reconstructions; for this run, predict has a `sheet`")
    if dataset is None:
        split, examples = split or "test", run.dataset().splits[split or "test"]
    else:
        split, examples, notes = load_other(
            dataset,
            split,
            run.settings,
            run.preprocessing,
            as_is,
            reloading.draw_of(run.config),
            **reading,
        )
        for note in notes:
            warnings.warn(note, TfrawWarning, stacklevel=2)
    score = run.evaluator.score(examples)
    if sheet:
        pairs = zip(score.targets[:24], score.predictions, strict=False)
        tiles = [[run.task.image_of(each) for each in pair] for pair in pairs]
        sheets.drawn([sheets.Tile(str(n), pair, []) for n, pair in enumerate(tiles)]).save(sheet)
    figures = {run.task.metric.name: score.metric, **run.task.details(score)}
    figures.update(baseline=run.task.baseline(score.targets), interval=run.task.interval(score))
    figures.update(trained_on=run.folder.share_trained_on(examples))
    return Evaluation(split, run.step, len(score.targets), score.loss, **figures)
