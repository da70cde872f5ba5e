"""What happens when the loop cannot go on: a signal, a NaN, a lost worker, no memory left."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from tfraw import devices, signals
from tfraw.data.dataset import Dataset
from tfraw.errors import DivergedError, Interrupted, NotFiniteError
from tfraw.training import diagnosis
from tfraw.training.checkpointer import Checkpointer
from tfraw.training.runner import StepRunner


@contextmanager
def guarded(
    checkpointer: Checkpointer, dataset: Callable[[], Dataset]
) -> Iterator[Callable[..., None]]:
    """Lock the run's folder, and give a function that saves and stops if a signal has come."""
    runner, folder, cluster = checkpointer.runner, checkpointer.folder, checkpointer.runner.cluster

    def stop_if_asked(between_steps: bool = False) -> None:
        # Several workers stop together, so only between steps.
        if (between_steps or cluster.workers == 1) and not cluster.least(not received):
            checkpointer.save()
            message = f"stopped at step {runner.step}, and saved in {folder.path}"
            raise Interrupted(message, received[0] if received else signal.SIGTERM)

    with (
        folder.locked() if cluster.is_chief else nullcontext(),
        signals.deferred() as received,
        cluster.watched(),
        devices.errors_explained(),
    ):
        try:
            yield stop_if_asked
        except NotFiniteError:
            raise _replay(checkpointer, dataset()) from None


def _replay(checkpointer: Checkpointer, dataset: Dataset) -> DivergedError:
    """The harm may be older than its discovery, so replay the run to the first bad step."""
    runner, network = checkpointer.runner, checkpointer.runner.network
    found_at, known_good = runner.step, checkpointer.validated_step
    saved = checkpointer.checkpoints.step
    if runner.cluster.workers > 1:  # the others may not have the checkpoint
        return diagnosis.diverged(network, diagnosis.Culprit("the loss"), found_at, saved)

    def go_back(step: int) -> None:
        checkpointer.restore()
        batches = runner.batches(dataset.train)
        while runner.step < step:
            runner.run(batches, runner.chunk(step + 1 - runner.step))

    if saved is not None:
        go_back(known_good)
        if bad_step := _first_bad_step(runner, dataset, found_at):
            go_back(bad_step - 1)
            block = runner.batches(dataset.train).take(1)
            batch = network.batch(block.inputs[block.first], block.targets[block.first])
            culprit = diagnosis.examine(network, batch, runner.one_step)
            return diagnosis.diverged(network, culprit, bad_step, saved)
    if not network.is_scored:
        return diagnosis.diverged(network, diagnosis.Culprit("the step"), found_at, saved)
    examples = dataset.validation.sample(runner.settings.batch_size)
    culprit = diagnosis.examine(network, network.batch(examples.inputs, examples.targets), None)
    return diagnosis.diverged(network, culprit, found_at, saved)


def _first_bad_step(runner: StepRunner, dataset: Dataset, last_step: int) -> int | None:
    batches = runner.batches(dataset.train)
    try:
        while runner.step < last_step and diagnosis.is_finite(runner.network):
            runner.run(batches, 1)
    except NotFiniteError:
        return runner.step
    return None if diagnosis.is_finite(runner.network) else runner.step
