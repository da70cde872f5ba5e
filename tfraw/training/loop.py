"""The training loop: step, validate, save, and at the very end read the test split."""

import math
import os
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from tfraw import devices, ops, signals
from tfraw.data.dataset import Split
from tfraw.errors import Interrupted
from tfraw.runs.folder import RUNS, RunFolder
from tfraw.runs.records import Result, Validation
from tfraw.training import diagnosis
from tfraw.training.distributed.cluster import Cluster
from tfraw.training.network import Network
from tfraw.training.runner import Trainer
from tfraw.training.saving import Journal
from tfraw.training.scoring import Evaluator
from tfraw.training.setup import Job, prepare
from tfraw.training.step import Batch

_TURN_SECONDS = 0.25  # how long the compiled loop may keep Python, and so Ctrl-C, waiting


def train(
    run_dir: str | os.PathLike[str] | None = None, resume: bool = False, **settings: Any
) -> Result | None:
    """Train a network and return its result: `train(model="cnn", steps=10_000)`.

    The keywords are the fields of `Settings`, and override the model's recipe. `model` may also be
    a `tf.Module` or its class, `dataset` arrays or a `tf.data.Dataset`, and `optimizer` a subclass
    of `Optimizer`. Of several workers, only the chief gets a result.
    """
    return Training(prepare(run_dir, resume, **settings)).run()


@dataclass(frozen=True)
class Progress:
    step: int


class Training:
    """Iterate to train. It yields `Progress` a few times a second, and each `Validation`."""

    @devices.memory_explained()
    def __init__(self, job: Job) -> None:
        self.job, self.settings = job, job.settings
        self.cluster = Cluster(self.settings.strategy)
        with self.cluster.scope():
            data = job.dataset.preprocessing
            self.network = Network(self.settings, data, job.own_model, will_train=True)
        self.trainer = Trainer(self.network, self.cluster, job.own_optimizer)
        self.evaluator = Evaluator(self.network)
        self.folder = job.folder or (
            RunFolder.new(self.settings.model) if self.cluster.is_chief else RunFolder(RUNS)
        )
        self.journal = Journal(job, self.folder, self.trainer, self.evaluator)
        self.result: Result | None = None
        self.steps = self.settings.steps or 0  # `prepare` has worked both out
        self.validate_every = self.settings.validate_every or 0
        self._turns: list[tuple[int, float]] = []  # the steps and the seconds of each
        self._signals: list[int] = []
        self._started = 0.0

    @property
    def step(self) -> int:
        """How many steps have been taken."""
        return int(self.trainer.optimizer.step.numpy())

    def run(self) -> Result | None:
        """Train to the end, unwatched."""
        for _ in self:
            pass
        return self.result

    def __iter__(self) -> Iterator[Progress | Validation]:
        with (
            self.journal.locked(),
            signals.deferred() as self._signals,
            self.cluster.watched(),
            devices.memory_explained(),
        ):
            self.result = self.journal.open()
            if self.result is None:
                self.cluster.require_same("the step to start from", self.step)
                yield from self._train()
                self._finish()

    def _train(self) -> Iterator[Progress | Validation]:
        history = self.folder.read_metrics() if self.job.resumes else []
        early_stopping = self.journal.early_stopping
        saved_at = time.perf_counter()
        self._started = saved_at - (history[-1].seconds if history else 0)
        self.trainer.feed(self.job.dataset.train)
        yield Progress(self.step)
        while True:
            step = self.step
            is_due = step % self.validate_every == 0 or step == self.steps
            if is_due and step != self.journal.validated_step.numpy():
                yield self._validate()
            is_patient = not (early_stopping and early_stopping.has_run_out(step))
            if not self.cluster.least(step < self.steps and is_patient):
                return
            if step == 0 or time.perf_counter() - saved_at >= self.settings.checkpoint_seconds:
                self._save()
                saved_at = time.perf_counter()
            self._advance(min(self.validate_every - step % self.validate_every, self.steps - step))
            yield Progress(self.step)

    def _advance(self, until_validation: int) -> None:
        """Take a turn's worth of steps. How they are grouped never changes the weights."""
        count = max(1, min(self._turn_steps(), until_validation - 1))
        count = self.cluster.least(0 if self._signals else count)
        if count == 0:
            self._stop()
        measure = until_validation == 1  # the last step before a validation feeds layers.csv
        before = self.journal.weights() if measure else None

        start = time.perf_counter()
        tally = self.trainer.run(count, self.journal.totals.numpy(), measure)
        self._turns.append((count, time.perf_counter() - start))
        if not np.isfinite(tally.totals).all():
            self._diagnose()
        self.journal.note(tally, before)

    def _turn_steps(self) -> int:
        """As many steps as fit in a turn, at the pace of the last two."""
        return math.ceil(_TURN_SECONDS / _pace(self._turns[-2:])) if self._turns else 1

    def _validate(self) -> Validation:
        subset = self.job.dataset.validation.sample(self.settings.validation_examples)
        score = self.evaluator.score(subset, self._stop_if_asked)
        if not math.isfinite(score.loss) or diagnosis.ruined_variable(self.network):
            self._diagnose(subset.sample(self.evaluator.batch_size))
        steps, *sums = self.journal.totals.numpy().tolist()
        loss, accuracy = (total / steps if steps else None for total in sums)
        rate, seconds = float(self.trainer.optimizer.rate(max(self.step - 1, 0))), self._seconds()
        row = Validation(self.step, loss, accuracy, score.loss, score.accuracy, rate, seconds)
        self.journal.record(row, score.merit)
        return row

    def _finish(self) -> None:
        self._save()
        if not self.cluster.is_chief:
            return
        seconds = self._seconds()
        best_step = None
        if early_stopping := self.journal.early_stopping:
            early_stopping.checkpoints.restore(best_step := early_stopping.best_step)
        validation = self.evaluator.score(self.job.dataset.validation, self._stop_if_asked)
        test = self.evaluator.score(self.job.dataset.test, self._stop_if_asked)
        steady = self._turns[1:] or self._turns or [(self.step, seconds)]  # the first one traces
        self.result = Result(
            run_dir=self.folder.path,
            steps=self.step,
            parameters=self.network.parameters,
            validation_accuracy=validation.accuracy,
            validation_loss=validation.loss,
            test_accuracy=test.accuracy,
            test_loss=test.loss,
            train_seconds=seconds,
            step_ms=round(1000 * _pace(steady), 4),
            best_step=best_step,
        )
        if self.settings.target_class is not None:
            precision, recall = (float(each[1]) for each in test.precision_and_recall(2))
            self.result = replace(self.result, test_precision=precision, test_recall=recall)
        self.folder.write_result(self.result)

    def _save(self) -> None:
        """Write a checkpoint, unless that would replace a good one with a ruined one."""
        if diagnosis.ruined_variable(self.network):
            self._diagnose()
        self.journal.save(self.step)

    def _stop_if_asked(self) -> None:
        if self._signals and self.cluster.workers == 1:  # several stop together, between steps
            self._stop()

    def _stop(self) -> NoReturn:
        self._save()
        number = self._signals[0] if self._signals else signal.SIGTERM  # of another worker
        raise Interrupted(f"stopped at step {self.step}, and saved in {self.folder.path}", number)

    def _diagnose(self, validation: Split | None = None) -> NoReturn:
        """The harm may be older than its discovery, so replay the run to the first bad step."""
        found_at, saved = self.step, self.journal.latest
        culprit, bad_step = diagnosis.Culprit("the loss or a weight"), None
        if self.cluster.workers == 1:  # the others may not have the checkpoint
            if saved.step is not None:
                self._go_back(max(saved.step, int(self.journal.validated_step.numpy())))
                bad_step = diagnosis.replay(self.trainer, found_at)
            if bad_step:
                self._go_back(bad_step - 1)
                key = ops.Key(self.settings.seed, self.step)
                culprit = diagnosis.examine(self.network, self.trainer.next_batch(), key)
            elif validation:
                batch = Batch.of(validation.inputs, validation.targets)
                culprit = diagnosis.examine(self.network, batch, None)
        raise diagnosis.diverged(self.network, culprit, bad_step or found_at, saved.step)

    def _go_back(self, step: int) -> None:
        self.journal.latest.restore_newest()
        self.trainer.feed(self.job.dataset.train)
        while self.step < step and not self._signals:
            self.trainer.run(min(step - self.step, self._turn_steps()))

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._started, 3)


def _pace(turns: list[tuple[int, float]]) -> float:
    """Seconds a step."""
    return sum(seconds for _, seconds in turns) / sum(steps for steps, _ in turns)
