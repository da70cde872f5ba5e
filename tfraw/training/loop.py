"""The training loop: batch, step, validate, save, and at the very end read the test split."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from tfraw.runs.records import Progress, Result, Validation
from tfraw.training import fine_tuning, recovery
from tfraw.training.distributed.cluster import Cluster
from tfraw.training.network import Network
from tfraw.training.runner import StepRunner
from tfraw.training.saving import Saver
from tfraw.training.scoring import Evaluator
from tfraw.training.setup import Setup, prepare


def train(
    run_dir: str | os.PathLike[str] | None = None, resume: bool = False, **settings: Any
) -> Result | None:
    """Train a network and return its result: `train(model="cnn", steps=10_000)`.

    The keywords are the fields of `Settings`, and override the model's recipe. `model` may also be
    a `tf.Module` or its class, `dataset` arrays or a `tf.data.Dataset`, and `optimizer` and `task`
    subclasses of tfraw's. Of several workers, only the chief gets a result.
    """
    setup = prepare(run_dir, resume, **settings)
    setup.dataset.announce()
    return Training(setup).run()


class Training:
    """Iterate to train. It yields `Progress` a few times a second, and each `Validation`."""

    def __init__(self, setup: Setup) -> None:
        self.settings, self.dataset = setup.settings, setup.dataset
        self.cluster = Cluster(self.settings.strategy)
        with self.cluster.scope():
            data = self.dataset.preprocessing
            self.network = Network(self.settings, data, setup.custom, will_train=True)
            self.runner = StepRunner(self.network, self.cluster)
        self.evaluator = Evaluator(self.network)
        self.saver = Saver(setup, self.runner, self.evaluator)
        self.result: Result | None = None

    def run(self) -> Result | None:
        """Train to the end, unwatched."""
        for _ in self:
            pass
        return self.result

    def __iter__(self) -> Iterator[Progress | Validation]:
        runner, saver = self.runner, self.saver
        last_step, every = self.settings.steps, self.settings.validate_every
        assert last_step  # `prepare` has worked both out
        assert every
        # The guard saves on Ctrl-C, and explains a NaN.
        with recovery.guarded(runner, saver) as stop_if_asked:
            self.result = saver.open()  # a resumed run may have finished already
            if self.result:
                return
            if self.settings.init_from and runner.step == 0:
                fine_tuning.copy_weights(self.network)
            batches = runner.batches(self.dataset.train)
            while True:
                yield Progress(step := runner.step)

                # Validate, and save. Both come first, so that step 0 shows the untrained network.
                if (step % every == 0 or step == last_step) and step != saver.validated_step:
                    yield self._validate(stop_if_asked)
                if step == last_step or saver.is_out_of_patience():
                    break
                if saver.is_due():
                    saver.save()
                stop_if_asked(between_steps=True)

                # Step: `train_step` on each of the next batches, for about a quarter of a second.
                until_validation = min(every - step % every, last_step - step)
                steps = runner.chunk(until_validation)
                runner.run(batches, steps, measure=until_validation == 1)  # for layers.csv

            saver.save()
            if self.cluster.is_chief:  # of several workers, the one that writes
                self.result = self._test(stop_if_asked)

    def _validate(self, stop_if_asked: Callable[[], None]) -> Validation:
        examples = self.dataset.validation.sample(self.settings.validation_examples)
        return self.saver.record(self.evaluator.score(examples, stop_if_asked))

    def _test(self, stop_if_asked: Callable[[], None]) -> Result:
        self.saver.load_final_weights()
        validation = self.evaluator.score(self.dataset.validation, stop_if_asked)
        test = self.evaluator.score(self.dataset.test, stop_if_asked)
        return self.saver.finish(validation, test)
