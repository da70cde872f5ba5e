"""A run's memory: what the loop must save, and find again, to go on as if it had never stopped."""

import math
import platform
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import tensorflow as tf

from tfraw.training.checkpoints import Checkpoints
from tfraw.training.folder import RunFolder
from tfraw.training.job import Job
from tfraw.training.records import Config, LayerRow, Result, Validation
from tfraw.training.tensorboard import Board
from tfraw.training.trainer import Tally, Trainer
from tfraw.version import VERSION


class Journal:
    """Keeps a run's rows and checkpoints in step with each other. Only the chief writes."""

    def __init__(self, job: Job, folder: RunFolder, trainer: Trainer) -> None:
        self.job, self.folder, self.writes = job, folder, trainer.cluster.is_chief
        self.network = trainer.network
        self.board: Board | None = None
        self.history: list[Validation] = []
        self.best: Validation | None = None
        self.since_best = 0  # validations

        optimizer, model = trainer.optimizer, trainer.network.model
        self.validated_step = tf.Variable(-1, dtype=tf.int64)
        self.totals = tf.Variable(tf.zeros([3], tf.float64))  # the `Tally` since that validation
        # Each variable's gradient norm and update ratio, in the last step that measured them.
        self.measured = tf.Variable(tf.zeros([len(optimizer.variables), 2], tf.float64))
        progress = {
            "validated_step": self.validated_step,
            "totals": self.totals,
            "measured": self.measured,
        }
        self.latest = Checkpoints(
            folder.checkpoints, model, slots=optimizer.slots, step=optimizer.step, progress=progress
        )
        self.best_weights = Checkpoints(folder.checkpoints / "best", model)

    def locked(self) -> AbstractContextManager[None]:
        return self.folder.locked() if self.writes else nullcontext()

    def earlier_result(self) -> Result | None:
        """The result of a resumed run that has finished already, and is not being extended."""
        result = self.folder.read_result() if self.job.resumes else None
        return result if result and result.steps == self.job.settings.steps else None

    def open(self) -> None:
        """Begin a new run, or return to the newest checkpoint of an old one."""
        if self.job.resumes:
            self.latest.restore_newest()
        elif self.writes:
            self.folder.require_vacant()  # again, now that no other process can slip in
        validated_step = int(self.validated_step.numpy())
        if self.writes:
            self.folder.write_config(self._config())
            self.folder.rewind(validated_step)
            if self.job.settings.tensorboard:
                self.board = Board(self.folder.path / "tensorboard", self.network)
        for row in self.folder.read_metrics() if self.job.resumes else ():
            if row.step <= validated_step:
                self._remember(row)

    def weights(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self.network.trainable.values()]

    def note(self, tally: Tally, weights_before: list[np.ndarray] | None) -> None:
        """Keep the totals. Given the weights from before a step, measure that step too."""
        self.totals.assign(tally.totals)
        if weights_before is not None:
            pairs = zip(weights_before, self.weights(), strict=True)
            ratios = [_norm(new - old) / (_norm(old) or _norm(new) or 1) for old, new in pairs]
            self.measured.assign(np.column_stack([tally.gradient_norms, ratios]))

    def record(self, row: Validation) -> None:
        """Write down a validation, and start the totals afresh."""
        self._remember(row)
        if self.writes:
            self.folder.append([row])
            self.folder.append(self._layer_rows(row.step))
            if self.job.settings.patience and row is self.best:
                with self.folder.writing():
                    self.best_weights.save(row.step, keep_previous=False)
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

    def _remember(self, row: Validation) -> None:
        self.history.append(row)
        self.since_best += 1
        if self.best is None or row.merit > self.best.merit:
            self.best, self.since_best = row, 0

    def _config(self) -> Config:
        dataset = self.job.dataset
        versions = {
            "tfraw": VERSION,
            "tensorflow": tf.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        }
        fingerprints = {name: split.fingerprint() for name, split in dataset.splits.items()}
        return Config(self.job.settings, dataset.preprocessing, fingerprints, versions)


def _norm(array: np.ndarray) -> float:
    # Not np.linalg.norm: its BLAS threads keep spinning afterwards, and slow the next steps.
    return math.sqrt(np.einsum("i,i", array.ravel(), array.ravel()))
