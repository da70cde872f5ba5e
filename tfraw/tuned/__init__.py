"""Faster ways to compute the same ops and updates, each with a name.

A tuned form replaces one op, for the same inputs and outputs, and knows nothing of the ops around
it. It gives the plain op's values and gradients, of any order, or hands back to the plain op by
returning `NotImplemented`. docs/speed.md has what each one saves.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Literal, NamedTuple

import tensorflow as tf

from tfraw import devices


class Trick(NamedTuple):
    about: str
    device: Literal["any", "cpu"]
    modes: tuple[str, ...] = ("graph",)  # XLA does most of these by itself


TRICKS = {
    "many_steps": Trick("the loop over steps is inside the graph", "any", ("graph", "xla")),
    "fused_update": Trick("an optimizer's update is one kernel", "any"),
    # It squares the rounding error, and a GPU's float32 products keep only 10 bits.
    "gram_steps": Trick("Muon iterates on a small Gram matrix", "cpu", ("graph", "xla")),
    "fused_batch_norm": Trick("batch normalisation is one kernel each way", "any"),
    "fused_mask": Trick("XLA compiles dropout's mask into one loop", "cpu"),
    "gradients_in_turn": Trick("a wide dense layer's two gradients take turns", "cpu"),
    "fourier_gradients": Trick("a convolution's gradients go through a Fourier transform", "cpu"),
    "doubled_picture": Trick("a lone picture is convolved twice, which is faster", "cpu"),
    "float32_kernels": Trick("bfloat16 products use the float32 kernels", "cpu"),
    "recurrent_loops": Trick("a recurrent layer runs as two compiled loops", "cpu"),
    "pool_first": Trick("a stack pools before the activation in front of the pool", "cpu"),
}

_tricks = contextvars.ContextVar("tricks", default=frozenset[str]())


def choose(mode: str | None = "graph", plain: bool = False) -> frozenset[str]:
    """The names of the tricks that suit this device and mode."""
    usable = ("any",) if devices.has_gpu() else ("any", "cpu")
    names = (name for name, t in TRICKS.items() if t.device in usable and mode in t.modes)
    return frozenset(() if plain else names)


@contextlib.contextmanager
def using(tricks: frozenset[str]) -> Iterator[None]:
    """Turn these tricks on, and the others off, for what this thread traces inside."""
    token = _tricks.set(tricks)
    try:
        yield
    finally:
        _tricks.reset(token)


def plain() -> contextlib.AbstractContextManager[None]:
    """Turn every trick off for what is traced inside, as it is outside any `using`."""
    return using(frozenset())


def is_on(name: str) -> bool:
    """Eager code is always plain: what you step through in a debugger is the definition."""
    return name in _tricks.get() and not tf.executing_eagerly()


def taken_in(graph: tf.Graph) -> list[str]:
    """The tricks in a traced graph. Each runs under a name scope of its own name."""
    scopes = {scope for op in graph.get_operations() for scope in op.name.split("/")}
    return [name for name in TRICKS if name in scopes]


def described(names: list[str]) -> str:
    lines = (f"\n  {name}: {TRICKS[name].about}" for name in names)
    return f"speed tricks:{''.join(lines) or ' none'}"
