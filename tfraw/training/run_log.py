"""What a run writes for people to read: its configuration, its curves and its result."""

import platform
import time
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Config, LayerRow, Result, Validation
from tfraw.tasks.task import Score
from tfraw.training import fine_tuning
from tfraw.training.building import count_parameters
from tfraw.training.runner import StepRunner, norm, pace
from tfraw.training.setup import Setup
from tfraw.training.tensorboard import Board
from tfraw.version import VERSION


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
            versions = {
                "tfraw": VERSION,
                "tensorflow": tf.__version__,
                "numpy": np.__version__,
                "python": platform.python_version(),
            }
            config = Config(settings, dataset.preprocessing, dataset.fingerprints, versions)
            folder.restart(config, validated_step)
            if self.runner.step == 0:
                folder.write_splits(dataset.places)
                folder.write_trained_on(fine_tuning.trained_on(settings, dataset))
            rows = folder.read_metrics()
            if settings.tensorboard:
                self.board = Board(folder.path / "tensorboard", self.network)
        self._started = time.perf_counter() - (rows[-1].seconds if rows else 0)

    def seconds(self) -> float:
        return round(time.perf_counter() - self._started, 3)

    def add(self, validation: Score) -> Validation:
        """Write a row of metrics.csv, and start the training totals afresh."""
        runner, task, step = self.runner, self.network.task, self.runner.step
        (count, losses, metrics), runner.totals = runner.totals.tolist(), np.zeros(3)
        row = Validation(
            step,
            train_loss=losses / count if count else None,
            validation_loss=validation.loss,
            learning_rate=float(runner.optimizer.rate(max(step - 1, 0))),
            seconds=self.seconds(),
            **{
                f"train_{task.metric.name}": task.metric_of(metrics / count) if count else None,
                f"validation_{task.metric.name}": validation.metric,
            },
        )
        if runner.cluster.is_chief:
            self.folder.append([row])
            self.folder.append(self._layer_rows(step))
        if self.board:
            self.board.log(row)
        return row

    def finish(
        self, validation: Score, test: Score, seconds: float, best_step: int | None
    ) -> Result:
        """Write result.json."""
        task, chunks, step = self.network.task, self.runner.chunks, self.runner.step
        details = task.details(test)
        figures: dict[str, Any] = {
            f"validation_{task.metric.name}": validation.metric,
            f"test_{task.metric.name}": test.metric,
            f"baseline_{task.metric.name}": task.baseline(test.targets),
            "test_examples": len(test.targets),
            "test_interval": task.interval(test),
            "test_trained_on": self.folder.share_trained_on(self.setup.dataset.test),
            "test_r2": details.get("r2"),
        }
        if self.setup.settings.target_class is not None:
            target = details["classes"][1]
            figures.update(test_precision=target.precision, test_recall=target.recall)
        result = Result(
            self.folder.path,
            task=task.name,
            steps=step,
            parameters=count_parameters(self.network.model),
            validation_loss=validation.loss,
            test_loss=test.loss,
            train_seconds=seconds,
            # The first chunk traces.
            step_ms=round(1000 * pace(chunks[1:] or chunks or [(step, seconds)]), 4),
            best_step=best_step,
            **figures,
        )
        self.folder.write_json("result.json", result.to_json())
        return result

    def _layer_rows(self, step: int) -> list[LayerRow]:
        pairs = zip(self.network.trainable.items(), self.runner.norms.tolist(), strict=True)
        return [
            LayerRow(step, name, norm(variable.numpy()), *(norms if step else (None, None)))
            for (name, variable), norms in pairs
        ]
