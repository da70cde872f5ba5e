"""Learning curves, of one run or of several variants together."""

import io
import math
import os
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tfraw.config.recipes import layer_kinds
from tfraw.config.settings import Settings, is_custom
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Validation

History = Sequence[Validation]


class Plot(Figure):
    """A figure that a notebook shows whether or not pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def curves(run: str | os.PathLike[str]) -> Figure:
    """A run's loss and metric, in training and in validation; and a custom step's scalars."""
    return curves_of(folder := RunFolder(run), names_of_curves(folder))


def names_of_curves(folder: RunFolder) -> list[str]:
    metric = folder.read_config().preprocessing.task.metric.name
    history = folder.read_metrics()
    names = ["loss", metric, *(history[-1].scalars if history else ())]
    return [name for name in names if any(_series(history, name).values())] or names[:2]


def _series(history: History, name: str) -> dict[str, dict[int, float]]:
    """For training and for validation, the value at each step that has one."""
    rows = [row.cells() for row in history]
    columns = {"train": f"train_{name}", "validation": f"validation_{name}"}
    if history and name in history[-1].scalars:
        columns = {"train": name}
    return {
        split: {row["step"]: row[column] for row in rows if row.get(column) is not None}
        for split, column in columns.items()
    }


def only_in_training(settings: Settings, metric: str) -> list[str]:
    """What makes the training curve of a metric differ from the validation curve."""
    kinds = layer_kinds(settings)
    is_loss = metric == "loss"
    differences = {
        f"label smoothing of {settings.label_smoothing:g}": is_loss and settings.label_smoothing,
        "the penalty on the weights": is_loss and (settings.l1 or settings.l2),
        "dropout": "dropout" in kinds,
        "noise": "gaussian_noise" in kinds,
        "each batch's own statistics": "batch_norm" in kinds,
        "warped images": settings.is_augmented,
        "whatever your model does in training only": is_custom(settings.model),
    }
    return [name for name, applies in differences.items() if applies]


def curves_of(folder: RunFolder, metrics: Sequence[str]) -> Figure:
    history, settings = folder.read_metrics(), folder.read_config().settings
    across = min(len(metrics), 3)
    down = math.ceil(len(metrics) / across)
    figure = Plot(figsize=(4.6 * across, 3.2 * down), dpi=110, layout="constrained")
    for place, metric in enumerate(metrics, 1):
        axes, series = figure.add_subplot(down, across, place), _series(history, metric)
        extras = ", ".join(only_in_training(settings, metric) if series.get("validation") else ())
        train = textwrap.fill(f"train, with {extras}" if extras else "train", 44)
        for split, colour, label in (("train", "C0", train), ("validation", "C1", "validation")):
            if points := series.get(split):
                draw_line(axes, list(points), list(points.values()), colour, label)
        dress(axes, "step", metric)
        _frame_after_the_start(axes)
        if axes.lines:
            axes.legend(frameon=False)
    return figure


def save_curves(run: str | os.PathLike[str]) -> Path:
    """Write RUN/curves.png."""
    path = RunFolder(run).path / "curves.png"
    curves(run).savefig(path)
    return path


def curves_together(variants: Mapping[str, Sequence[History]], metric: str) -> Figure:
    """Each variant's validation curves: the mean of its seeds, in a band from lowest to highest."""
    figure = Plot(figsize=(11, 3.5 + 0.2 * len(variants)), dpi=100, layout="constrained")
    panels = (("step", "loss"), ("step", metric), ("seconds", metric))
    for axes, (along, metric) in zip(figure.subplots(1, 3), panels, strict=True):
        for index, (name, histories) in enumerate(variants.items()):
            # Seeds that stopped at different steps are drawn as far as all of them got.
            rows = list(zip(*histories, strict=False))
            if not rows:
                continue
            x = np.mean([[getattr(seed, along) for seed in row] for row in rows], axis=1)
            y = np.array([[getattr(seed, f"validation_{metric}") for seed in row] for row in rows])
            label = textwrap.shorten(name.replace(",", ", "), 150).replace(", ", ",")
            draw_line(axes, x.tolist(), y.mean(axis=1).tolist(), f"C{index}", label=label)
            axes.fill_between(
                x, y.min(axis=1), y.max(axis=1), color=f"C{index}", alpha=0.15, linewidth=0
            )
        dress(axes, along, f"validation {metric}")
        ends = [np.asarray(line.get_xdata())[-1] for line in axes.lines]
        if along == "seconds" and ends and max(ends) > 20 * min(ends):
            axes.set_xscale("log", nonpositive="mask")
            axes.xaxis.set_major_formatter("{x:g}")
        _frame_after_the_start(axes)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", frameon=False
    )
    return figure


def draw_line(axes: Axes, x: Sequence[float], y: Sequence[float], colour: str, label: str) -> None:
    label = label.replace("$", r"\$")  # or matplotlib would read it as mathematics
    axes.plot(x, y, color=colour, label=label, marker="." if len(x) <= 50 else "")


def dress(axes: Axes, along: str, metric: str) -> None:
    axes.set(xlabel=along, title=metric)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=along != "seconds"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if metric.endswith("accuracy"):
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _frame_after_the_start(axes: Axes) -> None:
    """The untrained start would squash all that follows into a line, so it may leave the frame."""
    later = [y for line in axes.lines for y in np.asarray(line.get_ydata())[1:]]
    if len(later) > 2 * len(axes.lines) and max(later) > min(later):
        margin = 0.1 * (max(later) - min(later))
        low = min(later) - margin
        axes.set_ylim(low if min(later) < 0 else max(0, low), max(later) + margin)
