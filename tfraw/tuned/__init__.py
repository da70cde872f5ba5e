"""Faster ways to compute the same ops and updates.

Nothing here changes a result beyond rounding. Each twin gets the plain function as its first
argument, and falls back on it wherever its trick does not apply or does not pay. docs/speed.md has
what each one saves.
"""

import contextlib
import contextvars
from collections.abc import Iterator

import tensorflow as tf

_path = contextvars.ContextVar("path", default="default")


@contextlib.contextmanager
def path(name: str) -> Iterator[None]:
    """Choose the tricks for what is traced inside: those for "graph", for "xla", or "plain"."""
    token = _path.set(name)
    try:
        yield
    finally:
        _path.reset(token)


def plain() -> contextlib.AbstractContextManager[None]:
    """Turn every trick off for what is traced inside."""
    return path("plain")


def is_on() -> bool:
    """Eager code is always plain: what you step through in a debugger is the definition."""
    return _path.get() != "plain" and not tf.executing_eagerly()


def runs_kernels() -> bool:
    """Whether TensorFlow's own kernels will run this graph, rather than code that XLA compiles."""
    return is_on() and _path.get() != "xla"


def may_reorder() -> bool:
    """Whether ops may swap places: only where `path` was called, as tfraw's own steps do.

    Other code might ask its tape for the gradient of a tensor that the swap has left unused.
    """
    return is_on() and _path.get() != "default"
