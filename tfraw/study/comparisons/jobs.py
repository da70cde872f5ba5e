"""How many trials to train at once: on two cores, two side by side get more done than one."""

from collections.abc import Sequence

import loky
import numpy as np

from tfraw import memory, startup
from tfraw.training.setup import Setup

_PROCESS_BYTES = 10**9  # TensorFlow, with what it keeps of earlier trials


def memory_of(setup: Setup) -> int | None:
    """The bytes that a trial takes, or None if it must train alone. It builds the network."""
    if "model" in setup.custom:  # there is no telling what it needs
        return None
    startup.import_tensorflow()
    from tfraw import devices
    from tfraw.training.building import build_network, memory_to_train
    from tfraw.training.scoring import Evaluator

    network = build_network(setup.settings, setup.dataset.preprocessing, setup.custom)
    training = memory_to_train(network, Evaluator(network).traced.graph)
    inputs = (split.inputs for split in setup.dataset.splits.values())
    data = sum(each.nbytes for each in inputs if isinstance(each, np.ndarray))
    shares_devices = devices.has_gpu() or setup.settings.is_distributed
    return None if shares_devices else _PROCESS_BYTES + 4 * data + training


def most_at_once(sizes: Sequence[int | None]) -> int:
    """One job for each core, as far as the trials and the memory go."""
    if None in sizes:
        return 1
    fitting = memory.free_bytes() // max(size for size in sizes if size)
    return max(1, min(loky.cpu_count(), len(sizes), int(fitting)))


def threads_of_each(jobs: int) -> int:
    return max(1, int(loky.cpu_count()) // jobs)
