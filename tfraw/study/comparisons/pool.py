"""Train trials in worker processes, since only a process's end frees the code that XLA compiled.

loky starts them without running the user's script again, and can send them a class that was
defined in a notebook. Each trial gets its own copy of the user's objects.
"""

import gc
import linecache
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

import cloudpickle
import loky
import psutil

from tfraw import signals, startup
from tfraw.errors import DivergedError, Interrupted, TfrawError, TfrawWarning
from tfraw.study.comparisons.jobs import threads_of_each
from tfraw.study.comparisons.pickling import Pickler
from tfraw.study.comparisons.trials import Trial

_TRIALS_TO_A_PROCESS = 10
_stop: Any = None  # in a worker: the event by which the parent asks it to save and stop


def train_all(trials: Sequence[Trial], jobs: int) -> Iterator[list[Trial]]:
    """Train each to its end, `jobs` at once. A few times a second, yield those that are running."""
    group = _TRIALS_TO_A_PROCESS * jobs
    for first in range(0, len(trials), group):
        yield from _train_in_one_pool(list(trials[first : first + group]), jobs)


def _train_in_one_pool(waiting: list[Trial], jobs: int) -> Iterator[list[Trial]]:
    stop = loky.backend.get_context().Event()
    # AutoGraph reads a model's source, and a notebook's cells are in no file.
    cells = {name: entry for name, entry in linecache.cache.items() if entry[1:2] == (None,)}
    pool = loky.ProcessPoolExecutor(
        min(jobs, len(waiting)),
        initializer=_start_worker,
        initargs=(stop, os.getpid(), cells, startup.verbose),
        env={"TF_NUM_INTRAOP_THREADS": str(threads_of_each(jobs))} if jobs > 1 else None,
    )
    running: dict[Future[list[str]], Trial] = {}
    with signals.deferred() as received, pool:
        try:
            while (waiting or running) and not received:
                while waiting and len(running) < jobs:  # so that few data sets are in memory
                    trial = waiting.pop(0)
                    running[pool.submit(_train, Pickler.dumps(trial.setup()))] = trial
                yield list(running.values())
                for future in wait(running, 0.25, FIRST_COMPLETED).done:
                    _collect(future, running.pop(future))
        finally:
            stop.set()
    if received:
        raise Interrupted("stopped, and saved; repeat the comparison to go on", received[0])


def _collect(future: Future[list[str]], trial: Trial) -> None:
    try:
        for message in future.result():
            warnings.warn(message, TfrawWarning, stacklevel=2)
    except DivergedError as error:
        (trial.folder.path / "diverged.txt").write_text(str(error), encoding="utf-8")
    except loky.BrokenProcessPool:
        raise TfrawError(
            f"the process that trained {trial.variant} was killed, perhaps for want of memory; "
            "repeat the comparison to go on, with fewer `jobs`"
        ) from None


def _start_worker(stop: Any, parent: int, cells: dict[str, Any], verbose: bool) -> None:
    global _stop
    _stop = stop
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and sets `stop`
    linecache.cache.update(cells)
    threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()
    startup.owns_the_process = True
    startup.set_verbose(verbose)


def _end_with(parent: psutil.Process) -> None:
    """An orphan would keep its run folder locked."""
    with suppress(psutil.NoSuchProcess):
        while parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _train(pickled_setup: bytes) -> list[str]:
    """Train one trial, and return its warnings."""
    gc.collect()  # the last trial's graphs refer to themselves, and would pile up with their data
    startup.import_tensorflow()
    from tfraw.study.curves import save_curves
    from tfraw.training.loop import Training

    with warnings.catch_warnings(record=True) as caught, suppress(Interrupted):
        setup = cloudpickle.loads(pickled_setup)
        _track_again(setup.custom.get("model"))
        training = Training(setup)
        for _ in training:
            if _stop.is_set():
                signal.raise_signal(signal.SIGTERM)  # so that it saves first
        save_curves(training.folder.path)
    return [str(each.message) for each in caught if each.category is TfrawWarning]


def _track_again(model: Any) -> None:
    """Pickling turns a module's tracked dicts and tuples into plain ones, which cannot be saved."""
    import tensorflow as tf

    for module in (model, *model.submodules) if isinstance(model, tf.Module) else ():
        for name, value in list(vars(module).items()):
            if tf.nest.is_nested(value) and not name.startswith("_self_"):
                setattr(module, name, tf.nest.map_structure(lambda leaf: leaf, value))
