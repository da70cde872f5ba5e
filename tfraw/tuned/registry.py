"""The list of speed tricks, and the switch that lets them stand in for ops."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from tfraw import devices
from tfraw.errors import TfrawWarning
from tfraw.ops.declaration import substitute
from tfraw.tuned import self_check

type Function = Callable[..., Any]


class Trick(NamedTuple):
    """`form` is called with an op's definition and its arguments, `when` with the arguments."""

    about: str
    ops: tuple[str, ...] = ()
    form: Any = None
    when: Callable[..., bool] = lambda *_: True
    example: self_check.Example | None = None  # for the self-check
    on_gpu: bool = False
    under_xla: bool = False  # XLA does most of these by itself


TRICKS = {
    "many_steps": Trick("the loop over steps is inside the graph", on_gpu=True, under_xla=True)
}


def trick[Form: Function](about: str, *ops: Function, **options: Any) -> Callable[[Form], Form]:
    """Register a faster form of these ops, under the name of its function."""

    def register(form: Form) -> Form:
        TRICKS[form.__name__] = Trick(about, tuple(op.__name__ for op in ops), form, **options)
        return form

    return register


def choose(mode: str | None = "graph", plain: bool = False) -> frozenset[str]:
    """The names of the tricks that suit this device and mode."""
    return frozenset(
        name
        for name, each in TRICKS.items()
        if not plain and (each.on_gpu or not devices.has_gpu())
        if mode == "graph" or (mode == "xla" and each.under_xla)
    )


@contextlib.contextmanager
def using(tricks: frozenset[str]) -> Iterator[None]:
    """Turn these tricks on, and the others off, for what this thread traces inside."""
    token = substitute.set(_Substitute(tricks) if tricks else None)
    try:
        yield
    finally:
        substitute.reset(token)


def plain() -> contextlib.AbstractContextManager[None]:
    """Turn every trick off for what is traced inside, as it is outside any `using`."""
    return using(frozenset())


class _Substitute:
    def __init__(self, tricks: frozenset[str]) -> None:
        self.tricks = {name: each for name, each in TRICKS.items() if name in tricks}
        self.checked: set[tuple[str, ...]] = set()  # a trick's name, and the options of the call

    def __call__(self, definition: Function, /, *args: Any, **kwargs: Any) -> Any:
        # Eager code is always plain: what you step through in a debugger is the definition.
        for name, each in () if tf.executing_eagerly() else list(self.tricks.items()):
            if definition.__name__ in each.ops:
                bound = inspect.signature(definition).bind(*args, **kwargs)
                bound.apply_defaults()
                try:
                    if self._applies(name, definition, tuple(bound.arguments.values())):
                        with tf.name_scope(name):
                            return each.form(definition, *bound.args)
                except self_check.Differs as reason:
                    del self.tricks[name]
                    message = f"{name} steps aside, and {definition.__name__} runs as it is written"
                    warnings.warn(f"{message}: {reason}", TfrawWarning, stacklevel=2)
        return definition(*args, **kwargs)

    def _applies(self, name: str, definition: Function, arguments: tuple[Any, ...]) -> bool:
        each = self.tricks[name]
        self_check.require_same_parameters(definition, each.form)
        if not each.when(*arguments):
            return False
        options = (repr(x) for x in tf.nest.flatten(arguments) if not hasattr(x, "shape"))
        if each.example and (call := (name, *options)) not in self.checked:
            form = functools.partial(each.form, definition)
            self_check.require_agreement(definition, form, each.example, arguments)
            self.checked.add(call)
        return True


def taken_in(graph: tf.Graph) -> list[str]:
    """The tricks in a traced graph. Each runs under a name scope of its own name."""
    scopes = {scope for op in graph.get_operations() for scope in op.name.split("/")}
    return [name for name in TRICKS if name in scopes]


def described(names: list[str]) -> str:
    lines = (f"\n  {name}: {TRICKS[name].about}" for name in names)
    return f"speed tricks:{''.join(lines) or ' none'}"
