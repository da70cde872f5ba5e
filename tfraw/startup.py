"""Import TensorFlow quietly and quickly, in a command or in a worker process."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tfraw import signals

_EAGER_KERAS = "keras.src.optimizers"

verbose = False  # whether TensorFlow and other libraries may speak
owns_the_process = False  # whether tfraw is the program, rather than called by one


def set_verbose(is_verbose: bool) -> None:
    global verbose
    verbose = is_verbose
    if not verbose:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        for name in ("tensorflow", "absl", "tf2onnx", "matplotlib"):
            logging.getLogger(name).addFilter(_is_critical)


def _is_critical(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.CRITICAL


def import_tensorflow() -> None:
    """Import TensorFlow without its start-up messages, some of which no setting turns off."""
    if "tensorflow" in sys.modules:
        return
    lean = _without_keras_or_collector() if owns_the_process else nullcontext()
    # Interrupted halfway, the import may fail with an error of its own, or not notice at all.
    with signals.deferred() as interruptions, silenced(), lean:
        import tensorflow as tf

        tf.config.list_physical_devices()  # the search for GPUs has more to say
    if interruptions:
        raise KeyboardInterrupt


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what is written straight to the terminal, as TensorFlow's C++ does."""
    kept = {number: os.dup(number) for number in (() if verbose else (1, 2))}
    try:
        with open(os.devnull, "w") as nowhere:
            for number in kept:
                os.dup2(nowhere.fileno(), number)
        yield
    finally:
        sys.stdout.flush()
        for number, copy in kept.items():
            os.dup2(copy, number)
            os.close(copy)


@contextmanager
def _without_keras_or_collector() -> Iterator[None]:
    """Halve what importing TensorFlow adds to a command.

    It loads Keras if it can, and otherwise on first use. And its objects all live to the end, so
    the garbage collector need not visit them: now, later, or at exit.
    """
    sys.modules[_EAGER_KERAS] = None  # type: ignore[assignment]  # importing this name now fails
    gc.disable()
    try:
        yield
    finally:
        del sys.modules[_EAGER_KERAS]
        gc.freeze()
        gc.enable()
