"""One HTML page about a run, which works offline and needs no other file."""

import math
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tfraw.config import recipes
from tfraw.config.overrides import OF_THE_BUILT_IN_STEP, fastest_mode, resolve
from tfraw.config.settings import PULLED, Settings, as_flag
from tfraw.errors import TfrawError
from tfraw.inference.run import Run, RunLike, open_run
from tfraw.study import curves, summary
from tfraw.study.reports import figures, findings
from tfraw.tasks.task import Score
from tfraw.training.building import count_parameters

_WIDEST_MATRIX, _MOST_LINES = 30, 10
_STATISTICS = {
    "weight_norm": "Steady growth is usual. A norm that shoots up means that the rate is too high.",
    "gradient_norm": "If the early layers lie far below the late ones, the gradient is vanishing.",
    "update_ratio": "One step's change over the weights' size. Below 0.00001, a layer is idle.",
}


def report(run: RunLike, model: Any = None, task: Any = None) -> Path:
    """Write RUN/report.html and return its path. Without the run's data it leaves out examples."""
    run = open_run(run, model, task)
    page = _about_predictions(run) if run.network.is_scored else {}
    text = (
        templates()
        .get_template("report.html")
        .render(
            run=run,
            result=run.folder.read_result(),
            command=command_of(run.settings),
            settings={
                name: value
                for name, value in asdict(run.settings).items()
                if value is not None and value is not False
                if not (run.settings.step and name in OF_THE_BUILT_IN_STEP)
            },
            curves={
                metric: (
                    figures.of_figure(curves.curves_of(run.folder, [metric])),
                    curves.only_in_training(run.settings, metric),
                )
                for metric in curves.names_of_curves(run.folder)
            },
            parameters=count_parameters(run.model),
            headers=summary.HEADERS,
            statistics=_statistics(run),
            **page,
        )
    )
    with run.folder.writing():
        (path := run.folder.path / "report.html").write_text(text, encoding="utf-8")
    return path


def _about_predictions(run: Run) -> dict[str, Any]:
    page = {"network": summary.summarize(run.network), "filters": _first_filters(run)}
    try:
        validation = run.dataset().validation
    except TfrawError as error:
        return {**page, "missing_data": str(error)}
    if not run.task.labels_are_inputs:
        show_errors = _confusion if run.task.classes else _scatter
        page |= show_errors(run, run.evaluator.score(validation))
    return {**page, "findings": findings.find(run, validation)}


def templates(*more: jinja2.BaseLoader) -> jinja2.Environment:
    """Whatever a template is given stays text."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader("tfraw.study.reports"), *more])
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def command_of(settings: Settings) -> str:
    """The shortest command that trains the same run again."""
    if not settings.has_data:
        name, _, revision = str(settings.pulled_from).rpartition("@")
        options = [] if revision == "local" else [f"--revision={revision}"]
        return shlex.join(["python", "main.py", "pull", name, *options])
    values = {name: value for name, value in asdict(settings).items() if name not in PULLED}
    if settings.task in ("classify", "next_token"):
        del values["task"]  # it follows from the data and the model
    if settings.epochs:
        del values["steps"]  # they follow from the epochs
    # These can change the defaults of the others.
    deciding = ("model", "layers", "dataset", "optimizer", "patience", "steps", "epochs", "task")
    defaults = asdict(resolve(**{name: values.get(name) for name in deciding}))
    defaults["mode"] = fastest_mode(settings)
    recipe = recipes.RECIPES.get(settings.model)
    usual = {**asdict(recipe.settings if recipe else Settings()), "steps": None, "epochs": None}
    usual["model"] = "stack"
    flags = [
        as_flag(name, value)
        for name, value in values.items()
        if value is not None and value != (usual if name in deciding else defaults)[name]
    ]
    return shlex.join(["python", "main.py", *flags])


def _confusion(run: Run, score: Score) -> dict[str, Any]:
    """The matrix of the commonest classes."""
    classes = run.preprocessing.classes
    counts = np.bincount(score.targets, minlength=len(classes))
    shown = np.sort(np.argsort(-counts, kind="stable")[:_WIDEST_MATRIX])
    rows = [
        np.bincount(score.predictions[score.targets == index], minlength=len(classes))[shown]
        for index in shown
    ]
    largest_mistake = max(np.delete(row, place).max(initial=1) for place, row in enumerate(rows))
    return {
        "labels": [findings.visible(classes[index]) for index in shown],
        "confusion": [row.tolist() for row in rows],
        "largest_mistake": int(largest_mistake),
    }


def _scatter(run: Run, score: Score) -> dict[str, Any]:
    true, predicted = (
        run.task.postprocess(each[:2000]) for each in (score.targets, score.predictions)
    )
    return {"scatter": figures.scatter(true, predicted)}


def _first_filters(run: Run) -> str | None:
    """The first kernel as images, if it is a convolution's or has a weight for every pixel."""
    shape = run.preprocessing.shape
    kernel = next((v.numpy() for v in run.network.trainable.values() if len(v.shape) > 1), None)
    if kernel is None or run.preprocessing.kind != "pictures":
        return None
    if kernel.ndim == 2 and len(kernel) == math.prod(shape):
        kernel = kernel.reshape(*shape, -1)
    return figures.filters(kernel) if kernel.ndim == 4 else None


def _statistics(run: Run) -> list[tuple[str, str, str]]:
    """For each column of layers.csv: its title, its plot over the kernels, and how to read it."""
    rows, trainable = run.folder.read_layers(), run.network.trainable
    names = [name for name, v in trainable.items() if len(v.shape) > 1] or list(trainable)
    names = names[:: math.ceil(len(names) / _MOST_LINES)]
    plots = []
    for column, advice in _STATISTICS.items():
        series: dict[str, tuple[list[float], list[float]]] = {name: ([], []) for name in names}
        for row in rows:
            if row.variable in series and getattr(row, column) is not None:
                series[row.variable][0].append(row.step)
                series[row.variable][1].append(getattr(row, column))
        title = column.replace("_", " ")
        if column != "gradient_norm" or not run.settings.step:
            plots.append((title, figures.lines(series, "step", title, log=True), advice))
    return plots
