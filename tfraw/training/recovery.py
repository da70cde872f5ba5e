"""What happens when the loop cannot go on: a signal, a NaN, a lost worker, no memory left."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from tfraw import devices, ops, signals
from tfraw.errors import DivergedError, Interrupted, NotFiniteError
from tfraw.training import diagnosis
from tfraw.training.runner import StepRunner
from tfraw.training.saving import Saver


@contextmanager
def guarded(runner: StepRunner, saver: Saver) -> Iterator[Callable[..., None]]:
    """Lock the run's folder, and give a function that saves and stops if a signal has come."""
    cluster = runner.cluster

    def stop_if_asked(between_steps: bool = False) -> None:
        # Several workers stop together, so only between steps.
        if (between_steps or cluster.workers == 1) and not cluster.least(not received):
            saver.save()
            message = f"stopped at step {runner.step}, and saved in {saver.folder.path}"
            raise Interrupted(message, received[0] if received else signal.SIGTERM)

    with (
        saver.folder.locked() if saver.writes else nullcontext(),
        signals.deferred() as received,
        cluster.watched(),
        devices.memory_explained(),
    ):
        try:
            yield stop_if_asked
        except NotFiniteError:
            raise _replayed(runner, saver) from None


def _replayed(runner: StepRunner, saver: Saver) -> DivergedError:
    """The harm may be older than its discovery, so replay the run to the first bad step."""
    network, dataset = runner.network, saver.setup.dataset
    found_at, known_good, saved = runner.step, saver.validated_step, saver.latest.step
    if runner.cluster.workers > 1:  # the others may not have the checkpoint
        return diagnosis.diverged(network, diagnosis.Culprit("the loss"), found_at, saved)

    def go_back(step: int) -> None:
        saver.restore()
        batches = runner.batches(dataset.train)
        while runner.step < step:
            runner.run(batches, runner.chunk(step + 1 - runner.step))

    if saved is not None:
        go_back(known_good)
        if bad_step := _first_bad_step(runner, saver, found_at):
            go_back(bad_step - 1)
            block, index, _ = runner.batches(dataset.train).take(1)
            batch = network.batch(*(tensor[index] for tensor in block))
            culprit = diagnosis.examine(network, batch, ops.Key(runner.settings.seed, runner.step))
            return diagnosis.diverged(network, culprit, bad_step, saved)
    examples = dataset.validation.sample(saver.evaluator.batch_size)
    culprit = diagnosis.examine(network, network.batch(examples.inputs, examples.targets), None)
    return diagnosis.diverged(network, culprit, found_at, saved)


def _first_bad_step(runner: StepRunner, saver: Saver, last_step: int) -> int | None:
    batches = runner.batches(saver.setup.dataset.train)
    try:
        while runner.step < last_step and runner.network.is_finite():
            runner.run(batches, 1)
    except NotFiniteError:
        return runner.step
    return None if runner.network.is_finite() else runner.step
