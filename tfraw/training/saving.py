"""A run's memory: what the loop must save, and find again, to go on as if it had never stopped."""

import math
import platform
import warnings
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import tensorflow as tf

from tfraw.errors import DamagedError, TfrawWarning
from tfraw.layers import named_variables
from tfraw.runs.checkpoints import Checkpoints
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Config, LayerRow, Result, Validation
from tfraw.training.early_stopping import EarlyStopping, Merit
from tfraw.training.runner import Tally, Trainer
from tfraw.training.scoring import Evaluator
from tfraw.training.setup import Job
from tfraw.training.tensorboard import Board
from tfraw.version import VERSION


class Journal:
    """Keeps a run's rows and checkpoints in step with each other. Only the chief writes."""

    def __init__(self, job: Job, folder: RunFolder, trainer: Trainer, evaluator: Evaluator) -> None:
        self.job, self.folder, self.writes = job, folder, trainer.cluster.is_chief
        self.network, self.evaluator = trainer.network, evaluator
        self.board: Board | None = None

        optimizer = trainer.optimizer
        self.validated_step = tf.Variable(-1, dtype=tf.int64)
        self.totals = tf.Variable(tf.zeros([3], tf.float64))  # the `Tally` since that validation
        # Each variable's gradient norm and update ratio, in the last step that measured them.
        self.measured = tf.Variable(tf.zeros([len(optimizer.variables), 2], tf.float64))
        progress = {
            "validated_step": self.validated_step,
            "totals": self.totals,
            "measured": self.measured,
        }
        state = {"slots": optimizer.slots, "step": optimizer.step, "progress": progress}
        known = {id(each) for each in tf.nest.flatten([state, self.network.variables])}
        own = {name: v for name, v in named_variables(optimizer).items() if id(v) not in known}
        self.latest = Checkpoints(folder.checkpoints, evaluator, **state, own_optimizer=own)
        self.early_stopping: EarlyStopping | None = None
        if job.settings.patience:
            best = Checkpoints(folder.checkpoints / "best", evaluator)
            self.early_stopping = EarlyStopping(job.settings, best, self.writes)

    def locked(self) -> AbstractContextManager[None]:
        return self.folder.locked() if self.writes else nullcontext()

    def open(self) -> Result | None:
        """Begin a new run, or go back to an old one. If that is finished and whole, its result."""
        if self.job.resumes:
            if result := self._restore():
                return result
        elif self.writes:
            self.folder.require_vacant()  # again, now that no other process can slip in
        if self.writes:
            self.folder.restart(self._config(), int(self.validated_step.numpy()))
            if self.job.settings.tensorboard:
                self.board = Board(self.folder.path / "tensorboard", self.network)
        return None

    def _restore(self) -> Result | None:
        is_extended = self.job.settings.steps != self.folder.read_config().settings.steps
        result = None if is_extended else self.folder.read_result()
        if self.early_stopping and any(self.latest.steps()):  # at step 0 there is nothing to lose
            validation = self.job.dataset.validation
            try:
                self.early_stopping.resume(
                    lambda: self.evaluator.score(validation).merit,
                    result.best_step if result else None,
                )
            except DamagedError as error:
                message = f"{error}; training again from step 0, to rebuild the best weights"
                warnings.warn(message, TfrawWarning, stacklevel=2)
                return None
        step = self.latest.restore_newest()
        return result if result and result.steps == step else None

    def weights(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self.network.trainable.values()]

    def note(self, tally: Tally, weights_before: list[np.ndarray] | None) -> None:
        """Keep the totals. Given the weights from before a step, measure that step too."""
        self.totals.assign(tally.totals)
        if weights_before is not None:
            pairs = zip(weights_before, self.weights(), strict=True)
            ratios = [_norm(new - old) / (_norm(old) or _norm(new) or 1) for old, new in pairs]
            self.measured.assign(np.column_stack([tally.gradient_norms, ratios]))

    def record(self, row: Validation, merit: Merit) -> None:
        """Write down a validation, and start the totals afresh."""
        if self.writes:
            self.folder.append([row])
            self.folder.append(self._layer_rows(row.step))
        if self.early_stopping:
            with self.folder.writing():
                self.early_stopping.consider(row.step, merit)
        if self.board:
            self.board.log(row)
        self.validated_step.assign(row.step)
        self.totals.assign(np.zeros(3))

    def save(self, step: int) -> None:
        if self.writes:
            with self.folder.writing():
                self.latest.save(step)

    def _layer_rows(self, step: int) -> list[LayerRow]:
        columns = zip(self.network.trainable, self.weights(), self.measured.numpy(), strict=True)
        return [
            LayerRow(step, name, _norm(weights), *(measured.tolist() if step else (None, None)))
            for name, weights, measured in columns
        ]

    def _config(self) -> Config:
        dataset = self.job.dataset
        versions = {
            "tfraw": VERSION,
            "tensorflow": tf.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        }
        return Config(self.job.settings, dataset.preprocessing, dataset.fingerprints, versions)


def _norm(array: np.ndarray) -> float:
    # Not np.linalg.norm: its BLAS threads keep spinning afterwards, and slow the next steps.
    return math.sqrt(np.einsum("i,i", array.ravel(), array.ravel()))
