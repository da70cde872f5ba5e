"""How many trials to train at once.

A trial alone on two cores is less than twice as fast as on one, so several side by side get more
done. But a long trial that is left over at the end would then keep the other cores idle.
"""

import heapq
import shutil
from collections.abc import Sequence
from typing import NamedTuple

import loky
import numpy as np

from tfraw import memory
from tfraw.config.plan import bytes_to_train, plan
from tfraw.config.recipes import layers_of
from tfraw.training.setup import Setup

_PROCESS_BYTES = 1e9  # TensorFlow, with what it keeps of earlier trials
_START_SECONDS = 1.5  # tracing and saving, which use one core
_MULTIPLICATIONS = 1e10  # that a core gets through in a second, forward, with their gradients
_SCALING = 0.85  # n threads are at best n to this power as fast as one


class Cost(NamedTuple):
    """A rough guess at what a trial takes."""

    seconds: float  # of its steps, on one core
    size: float  # in bytes


def cost_of(setup: Setup) -> Cost | None:
    """None where there is no telling: for a user's own module, or a run on several devices."""
    settings, data = setup.settings, setup.dataset.preprocessing
    if settings.is_distributed or not (layers := layers_of(settings)):
        return None
    planned = plan(layers, data.shape, data.task.output_shape, len(data.vocabulary))
    examples = settings.batch_size * (settings.steps or 0)
    inputs = (split.inputs for split in setup.dataset.splits.values())
    held = sum(each.nbytes for each in inputs if isinstance(each, np.ndarray))
    return Cost(
        examples * sum(layer.multiplications for layer in planned) / _MULTIPLICATIONS,
        _PROCESS_BYTES + 4 * held + bytes_to_train(planned, settings.batch_size),
    )


def fastest(costs: Sequence[Cost | None]) -> int:
    """The number of jobs that should end these trials soonest, of those that fit in memory."""
    known = [cost for cost in costs if cost]
    if len(known) < len(costs) or shutil.which("nvidia-smi"):  # they would share one GPU
        return 1
    fitting = int(memory.free_bytes() // max(cost.size for cost in known))
    most = max(1, min(loky.cpu_count(), len(known), fitting))
    return min(range(1, most + 1), key=lambda jobs: _seconds(known, jobs))


def threads_of_each(jobs: int) -> int:
    return max(1, int(loky.cpu_count()) // jobs)


def _seconds(costs: Sequence[Cost], jobs: int) -> float:
    """Until the last trial ends, if each in turn goes to the first worker that is free."""
    ends, speed = [0.0] * jobs, threads_of_each(jobs) ** _SCALING
    for cost in costs:
        heapq.heapreplace(ends, ends[0] + _START_SECONDS + cost.seconds / speed)
    return max(ends)
