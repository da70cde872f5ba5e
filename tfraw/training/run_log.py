"""What a run writes for people to read: its configuration, its curves and its result."""

import platform
import time
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.errors import TfrawError, listed
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Config, LayerRow, Result, Validation
from tfraw.tasks.task import Score
from tfraw.training import fine_tuning
from tfraw.training.building import count_parameters
from tfraw.training.runner import StepRunner, norm, pace
from tfraw.training.setup import Setup
from tfraw.training.tensorboard import Board
from tfraw.version import VERSION


def versions() -> dict[str, str]:
    return {
        "tfraw": VERSION,
        "tensorflow": tf.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
    }


class RunLog:
    """Only the chief writes."""

    def __init__(self, setup: Setup, folder: RunFolder, runner: StepRunner) -> None:
        self.setup, self.folder, self.runner, self.network = setup, folder, runner, runner.network
        self.board: Board | None = None
        self._started = 0.0

    def start(self, validated_step: int) -> None:
        """Write config.json, and drop any rows that are newer than the checkpoint."""
        settings, dataset, folder = self.setup.settings, self.setup.dataset, self.folder
        rows = []
        if self.runner.cluster.is_chief:
            if not self.setup.resumes:
                folder.require_vacant()  # again, now that no other process can slip in
            config = Config(settings, dataset.preprocessing, dataset.fingerprints, versions())
            folder.restart(config, validated_step, self._columns())
            if self.runner.step == 0:
                folder.write_splits(dataset.places)
                folder.write_trained_on(fine_tuning.trained_on(settings, dataset))
            rows = folder.read_metrics()
            if settings.tensorboard:
                self.board = Board(folder.path / "tensorboard", self.network)
        self._started = time.perf_counter() - (rows[-1].seconds if rows else 0)

    def require_same_scalars(self) -> None:
        """A checkpoint holds their sums so far, and their curves must go on."""
        was, now = self.folder.read_columns(), self._columns()
        if self.setup.settings.step and was and was != now:
            raise TfrawError(
                f"this run logged {listed(was, 30)}, and would now log {listed(now, 30)}; "
                "to resume it, have the step return the same names in the same order"
            )

    def seconds(self) -> float:
        return round(time.perf_counter() - self._started, 3)

    def add(self, validation: Score | None) -> Validation:
        """Write a row of metrics.csv, and start the training totals afresh."""
        runner, step = self.runner, self.runner.step
        (count, *sums), runner.totals = runner.totals.tolist(), 0 * runner.totals
        pairs = zip(runner.one_step.names, sums, strict=True)
        logged = runner.one_step.logged({name: total / count for name, total in pairs if count})
        cells = {self._column_of(name): value for name, value in logged.items()}
        cells |= self._scores("validation", validation)
        row = Validation.of({"step": step, "seconds": self.seconds(), **cells})
        if runner.cluster.is_chief:
            self.folder.append([row])
            self.folder.append(self._layer_rows(step))
        if self.board:
            self.board.log(row)
        return row

    def finish(
        self, validation: Score | None, test: Score | None, seconds: float, best_step: int | None
    ) -> Result:
        """Write result.json."""
        chunks, step = self.runner.chunks, self.runner.step
        figures = self._scores("validation", validation) | self._scores("test", test)
        if test:
            figures |= self._test_details(test)
        if self.setup.settings.step:
            last = [row.cells() for row in self.folder.read_metrics()][-1:] or [{}]
            names = self.runner.one_step.names
            figures["scalars"] = {name: last[0].get(self._column_of(name)) for name in names}
        result = Result(
            self.folder.path,
            task=self.network.task.name,
            steps=step,
            parameters=count_parameters(self.network.model),
            train_seconds=seconds,
            # The first chunk traces.
            step_ms=round(1000 * pace(chunks[1:] or chunks or [(step, seconds)]), 4),
            best_step=best_step,
            **figures,
        )
        self.folder.write_json("result.json", result.to_json())
        return result

    def _scores(self, split: str, score: Score | None) -> dict[str, Any]:
        metric = self.network.task.metric.name
        return {f"{split}_loss": score.loss, f"{split}_{metric}": score.metric} if score else {}

    def _test_details(self, test: Score) -> dict[str, Any]:
        task = self.network.task
        details = task.details(test)
        figures = {
            f"baseline_{task.metric.name}": task.baseline(test.targets),
            "test_examples": len(test.targets),
            "test_interval": task.interval(test),
            "test_trained_on": self.folder.share_trained_on(self.setup.dataset.test),
            "test_r2": details.get("r2"),
        }
        if self.setup.settings.target_class is not None:
            target = details["classes"][1]
            figures.update(test_precision=target.precision, test_recall=target.recall)
        return figures

    def _column_of(self, scalar: str) -> str:
        """The loss and the task's metric have a validation figure to stand beside."""
        return f"train_{scalar}" if scalar in ("loss", self.network.task.metric.name) else scalar

    def _columns(self) -> list[str]:
        step, metric = self.runner.one_step, self.network.task.metric.name
        scores = ["validation_loss", f"validation_{metric}"] if self.network.is_scored else []
        return ["step", *map(self._column_of, step.names), *scores, *step.logged({}), "seconds"]

    def _layer_rows(self, step: int) -> list[LayerRow]:
        rows = []
        pairs = zip(self.network.trainable.items(), self.runner.norms.tolist(), strict=True)
        for (name, variable), (gradient, ratio) in pairs:
            gradient = None if self.setup.settings.step else gradient  # it keeps them to itself
            figures = (gradient, ratio) if step else (None, None)
            rows.append(LayerRow(step, name, norm(variable.numpy()), *figures))
        return rows
