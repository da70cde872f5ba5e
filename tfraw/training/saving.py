"""What the loop writes to the run folder, and finds again, to go on as if it had never stopped."""

import json
import math
import platform
import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.errors import DamagedError, NotFiniteError, TfrawError, TfrawWarning
from tfraw.layers import named_variables
from tfraw.runs.checkpoints import Checkpoints
from tfraw.runs.folder import RUNS, RunFolder
from tfraw.runs.records import Config, LayerRow, Result, Validation
from tfraw.tasks.task import Score
from tfraw.training import fine_tuning
from tfraw.training.early_stopping import EarlyStopping
from tfraw.training.resuming import fixed_settings
from tfraw.training.runner import StepRunner, norm, pace
from tfraw.training.scoring import Evaluator
from tfraw.training.setup import Setup
from tfraw.training.tensorboard import Board
from tfraw.version import VERSION


class Saver:
    """Keeps a run's rows and checkpoints in step with each other. Only the chief writes."""

    def __init__(self, setup: Setup, runner: StepRunner, evaluator: Evaluator) -> None:
        self.setup, self.settings, self.runner = setup, setup.settings, runner
        self.network, self.evaluator = runner.network, evaluator
        self.writes = runner.cluster.is_chief
        self.folder = setup.folder or (
            RunFolder.new(self.settings.model) if self.writes else RunFolder(RUNS)
        )
        self.board: Board | None = None
        self.validated_step = -1
        self._started, self._saved_at, self._stopped = 0.0, -math.inf, 0.0

        optimizer, model, probe = runner.optimizer, self.network.model, evaluator.probe
        self._progress = {name: tf.Variable(value) for name, value in self._counters().items()}
        state = {"slots": optimizer.slots, "step": optimizer.step, "progress": self._progress}
        state["settings"] = self._trained_with = tf.Variable(self._fixed_settings())
        known = {id(each) for each in tf.nest.flatten([state, self.network.variables])}
        own = {name: v for name, v in named_variables(optimizer).items() if id(v) not in known}
        self.latest = Checkpoints(self.folder.checkpoints, model, probe, **state, own_optimizer=own)
        self.early_stopping: EarlyStopping | None = None
        if self.settings.patience:
            best = Checkpoints(self.folder.checkpoints / "best", model, probe)
            self.early_stopping = EarlyStopping(self.settings, self.network.task, best, self.writes)

    def open(self) -> Result | None:
        """Begin a new run, or go back to an old one. If that is finished and whole, its result."""
        if self.setup.resumes and (result := self._resume()):
            return result
        rows = []
        if self.writes:
            if not self.setup.resumes:
                self.folder.require_vacant()  # again, now that no other process can slip in
            self.folder.restart(self._config(), self.validated_step)
            if self.runner.step == 0:
                self.folder.write_splits(self.setup.dataset.places)
                self.folder.write_trained_on(
                    fine_tuning.trained_on(self.settings, self.setup.dataset)
                )
            rows = self.folder.read_metrics()
            if self.settings.tensorboard:
                self.board = Board(self.folder.path / "tensorboard", self.network)
        self.runner.cluster.require_same("the step to start from", self.runner.step)
        self._started = time.perf_counter() - (rows[-1].seconds if rows else 0)
        return None

    def restore(self) -> int | None:
        """Go back to the newest checkpoint, and return its step."""
        step = self.latest.restore_newest()
        validated_step, self.runner.totals, self.runner.measured = (
            self._progress[name].numpy() for name in self._counters()
        )
        self.validated_step = int(validated_step)
        return step

    def is_due(self) -> bool:
        return time.perf_counter() - self._saved_at >= self.settings.checkpoint_seconds

    def save(self) -> None:
        """Write a checkpoint, unless that would replace a good one with a ruined one."""
        if not self.network.is_finite():
            raise NotFiniteError
        if self.writes:
            for name, value in self._counters().items():
                self._progress[name].assign(value)
            with self.folder.writing():
                self.latest.save(self.runner.step)
        self._saved_at = time.perf_counter()

    def record(self, score: Score) -> Validation:
        """Write down a validation, and start the training totals afresh."""
        if not (math.isfinite(score.loss) and self.network.is_finite()):
            raise NotFiniteError
        step, task = self.runner.step, self.network.task
        count, losses, measures = self.runner.totals.tolist()
        row = Validation(
            step,
            train_loss=losses / count if count else None,
            validation_loss=score.loss,
            learning_rate=float(self.runner.optimizer.rate(max(step - 1, 0))),
            seconds=self._seconds(),
            **{
                f"train_{task.metric.name}": task.metric_of(measures / count) if count else None,
                f"validation_{task.metric.name}": score.metric,
            },
        )
        if self.writes:
            self.folder.append([row])
            self.folder.append(self._layer_rows(step))
        if self.early_stopping:
            with self.folder.writing():
                self.early_stopping.consider(step, score)
        if self.board:
            self.board.log(row)
        self.validated_step, self.runner.totals = step, np.zeros(3)
        return row

    def is_out_of_patience(self) -> bool:
        early = self.early_stopping
        return bool(early and not self.runner.cluster.least(early.has_patience(self.runner.step)))

    def load_final_weights(self) -> None:
        self._stopped = self._seconds()
        if self.early_stopping:
            self.early_stopping.checkpoints.restore(self.early_stopping.best_step)

    def finish(self, validation: Score, test: Score) -> Result:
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
        if self.settings.target_class is not None:
            target = details["classes"][1]
            figures.update(test_precision=target.precision, test_recall=target.recall)
        result = Result(
            self.folder.path,
            task=task.name,
            steps=step,
            parameters=self.network.parameters,
            validation_loss=validation.loss,
            test_loss=test.loss,
            train_seconds=self._stopped,
            # The first chunk traces.
            step_ms=round(1000 * pace(chunks[1:] or chunks or [(step, self._stopped)]), 4),
            best_step=self.early_stopping.best_step if self.early_stopping else None,
            **figures,
            custom_code=self._custom_code(),
        )
        self.folder.write_json("result.json", result.to_json())
        return result

    def _resume(self) -> Result | None:
        is_extended = self.settings.steps != self.folder.read_config().settings.steps
        result = None if is_extended else self.folder.read_result()
        if self.early_stopping and any(self.latest.steps()):  # at step 0 there is nothing to lose
            try:
                self.early_stopping.resume(
                    lambda: self.evaluator.score(self.setup.dataset.validation),
                    result.best_step if result else None,
                )
            except DamagedError as error:
                message = f"{error}; training again from step 0, to rebuild the best weights"
                warnings.warn(message, TfrawWarning, stacklevel=2)
                return None
        step = self.restore()
        was, now = json.loads(self._trained_with.numpy()), json.loads(self._fixed_settings())
        for name in sorted(name for name in was.keys() & now.keys() if was[name] != now[name]):
            raise TfrawError(
                f"{self.folder.path / 'config.json'} has {name} {now[name]}, and its checkpoint "
                f"was trained with {was[name]}; a resumed run keeps its settings, so undo the "
                f"edit, or start a new run with `init_from={self.folder.path}`"
            )
        is_finished = result and result.steps == step
        return replace(result, custom_code=self._custom_code()) if result and is_finished else None

    def _custom_code(self) -> dict[str, Any]:
        """Not a built module, whose weights opening the run would overwrite."""
        own = {name: self.setup.custom.get(name) for name in ("model", "task")}
        return {name: x for name, x in own.items() if x and not isinstance(x, tf.Module)}

    def _fixed_settings(self) -> str:
        """For the checkpoint to hold, since anyone can edit config.json."""
        fixed = fixed_settings(self.settings)
        del fixed["mode"]  # several devices change it
        has_length = self.settings.schedule != "constant"
        return json.dumps(fixed | {"steps": self.settings.steps if has_length else None})

    def _counters(self) -> dict[str, Any]:
        return {
            "validated_step": np.int64(self.validated_step),
            "totals": self.runner.totals,
            "measured": self.runner.measured,
        }

    def _layer_rows(self, step: int) -> list[LayerRow]:
        pairs = zip(self.network.trainable.items(), self.runner.measured.tolist(), strict=True)
        return [
            LayerRow(step, name, norm(variable.numpy()), *(measured if step else (None, None)))
            for (name, variable), measured in pairs
        ]

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._started, 3)

    def _config(self) -> Config:
        versions = {
            "tfraw": VERSION,
            "tensorflow": tf.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        }
        dataset = self.setup.dataset
        return Config(self.settings, dataset.preprocessing, dataset.fingerprints, versions)
