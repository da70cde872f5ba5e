"""The loop of `fit` with a run folder: it saves, resumes, stops early, and at the end tests."""

import math
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfraw.data.dataset import Dataset, Split
from tfraw.errors import DamagedError, NotFiniteError, TfrawError, TfrawWarning
from tfraw.runs.folder import RUNS, RunFolder
from tfraw.runs.records import Progress, Result, Validation
from tfraw.tasks.task import Score
from tfraw.training import frozen_features, recovery, trained
from tfraw.training.building import build_network, memory_to_train
from tfraw.training.checkpointer import Checkpointer
from tfraw.training.diagnosis import is_finite
from tfraw.training.distributed.cluster import Cluster
from tfraw.training.early_stopping import EarlyStopping
from tfraw.training.run_log import RunLog
from tfraw.training.runner import StepRunner
from tfraw.training.scoring import Evaluator
from tfraw.training.setup import Setup, prepare


def train(
    run_dir: str | os.PathLike[str] | None = None, resume: bool = False, **settings: Any
) -> Result | None:
    """Train a network and return its result: `train(model="cnn", steps=10_000)`.

    The keywords are the fields of `Settings`, and override the model's recipe. `model` may also be
    a `tf.Module` or its class, `dataset` arrays or a `tf.data.Dataset`, and `optimizer` and `task`
    subclasses of tfraw's. `step` is a function to train with in place of the built-in one. Of
    several workers, only the chief gets a result.
    """
    setup = prepare(run_dir, resume, **settings)
    setup.dataset.announce()
    return Training(setup).run()


class Training:
    """Iterate to train. It yields `Progress` a few times a second, and each `Validation`."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.settings, self.dataset = setup, setup.settings, setup.dataset
        self.cluster = Cluster(self.settings.strategy)
        with self.cluster.scope():
            data = self.dataset.preprocessing
            self.network = build_network(self.settings, data, setup.custom, will_train=True)
            self.head = frozen_features.head_of(self.network)  # if there is one, it alone runs
            self.runner = StepRunner(self.head or self.network, self.cluster)
        self.evaluator = Evaluator(self.runner.network)
        self._features: Dataset | None = None
        may_not_trace = self.settings.mode == "eager" and "model" in setup.custom
        if self.settings.patience and not self.network.is_scored:
            raise TfrawError(f"{self.settings.model} has no validation score; drop `patience`")
        if self.network.is_scored and not may_not_trace:
            memory_to_train(self.network, self.evaluator.traced.graph)
        is_chief = self.cluster.is_chief  # of several workers, the one that writes
        self.folder = setup.folder or (
            RunFolder.new(self.settings.model) if is_chief else RunFolder(RUNS)
        )
        self.log = RunLog(setup, self.folder, self.runner)
        self.checkpointer = Checkpointer(self.folder, self.runner, self.evaluator.probe)
        self.early_stopping: EarlyStopping | None = None
        if self.settings.patience:
            best = trained.checkpoints_of(self.folder, self.evaluator)
            self.early_stopping = EarlyStopping(self.settings, self.network.task, best, is_chief)
        self.result: Result | None = None

    def run(self) -> Result | None:
        """Train to the end, unwatched."""
        for _ in self:
            pass
        return self.result

    def __iter__(self) -> Iterator[Progress | Validation]:
        # The guard saves on Ctrl-C, and explains a NaN.
        with recovery.guarded(self.checkpointer, self._examples) as stop_if_asked:
            result = self._resume() if self.setup.resumes else None  # it may have finished
            if not result:
                self._start()
                yield from self._train(stop_if_asked)
                result = self._test(stop_if_asked) if self.cluster.is_chief else None
        # A built module is left out, since opening the run would overwrite its weights.
        code = {name: self.setup.custom.get(name) for name in ("model", "task", "step")}
        code = {name: x for name, x in code.items() if x and not isinstance(x, tf.Module)}
        self.result = result and replace(result, custom_code=code)

    def _train(self, stop_if_asked: Callable[..., None]) -> Iterator[Progress | Validation]:
        runner, checkpointer = self.runner, self.checkpointer
        last_step, every = self.settings.steps, self.settings.validate_every
        assert last_step  # `prepare` has worked both out
        assert every
        yield Progress(step := runner.step)
        batches = runner.batches(self._examples(stop_if_asked).train)
        while True:
            # Validate, and save. Both come first, so that step 0 shows the untrained network.
            if (step % every == 0 or step == last_step) and step != checkpointer.validated_step:
                yield self._validate(stop_if_asked)
            if step == last_step or self._is_out_of_patience():
                break
            if checkpointer.is_due():
                checkpointer.save()
            stop_if_asked(between_steps=True)

            # Step: `train_step` on each of the next batches, for about a quarter of a second.
            until_validation = min(every - step % every, last_step - step)
            steps = runner.chunk(until_validation)
            runner.run(batches, steps, with_norms=until_validation == 1)  # for layers.csv
            yield Progress(step := runner.step)
        checkpointer.save()

    def _examples(self, stop_if_asked: Callable[[], None] = lambda: None) -> Dataset:
        """The data as the runner's network takes it. The weights must be in place by now."""
        if self.head and not self._features:
            self._features = frozen_features.features_of(self.dataset, self.network, stop_if_asked)
        return self._features or self.dataset

    def _resume(self) -> Result | None:
        """Go back to the newest checkpoint. If the run is finished and whole, give its result."""
        self.log.require_same_scalars()
        is_extended = self.settings.steps != self.folder.read_config().settings.steps
        result = None if is_extended else self.folder.read_result()
        # At step 0 there are no best weights to lose.
        if self.early_stopping and any(self.checkpointer.checkpoints.steps()):
            try:
                self.early_stopping.resume(
                    lambda: self.evaluator.score(self._examples().validation),
                    result.best_step if result else None,
                )
            except DamagedError as error:
                message = f"{error}; training again from step 0, to rebuild the best weights"
                warnings.warn(message, TfrawWarning, stacklevel=2)
                return None
        step = self.checkpointer.restore()
        return result if result and result.steps == step else None

    def _start(self) -> None:
        self.log.start(self.checkpointer.validated_step)
        self.cluster.require_same("the step to start from", self.runner.step)
        if self.settings.init_from and self.runner.step == 0:
            trained.copy_weights(RunFolder(self.settings.init_from), self.network)

    def _validate(self, stop_if_asked: Callable[[], None]) -> Validation:
        examples = self._examples().validation.sample(self.settings.validation_examples)
        score = self._score(examples, stop_if_asked)
        if not (is_finite(self.network) and math.isfinite(score.loss if score else 0)):
            raise NotFiniteError
        row = self.log.add(score)
        if self.early_stopping and score:
            with self.folder.writing():
                self.early_stopping.consider(row.step, score)
        self.checkpointer.validated_step = row.step
        return row

    def _is_out_of_patience(self) -> bool:
        early = self.early_stopping
        return bool(early and not self.cluster.least(early.has_patience(self.runner.step)))

    def _test(self, stop_if_asked: Callable[[], None]) -> Result:
        seconds, best_step = self.log.seconds(), None
        if self.early_stopping:
            self.early_stopping.checkpoints.restore(best_step := self.early_stopping.best_step)
        validation = self._score(self._examples().validation, stop_if_asked)
        test = self._score(self._examples().test, stop_if_asked)
        return self.log.finish(validation, test, seconds, best_step)

    def _score(self, split: Split, stop_if_asked: Callable[[], None]) -> Score | None:
        return self.evaluator.score(split, stop_if_asked) if self.network.is_scored else None
