"""The `@op` decorator: a name in the traced graph, and the hand-over to a faster twin."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import tensorflow as tf

from tfraw import tuned

Function = TypeVar("Function", bound=Callable[..., Any])


def op(twin: Callable[..., Any] | None = None) -> Callable[[Function], Function]:
    """Run a function under its own name scope, which is how the study tools find it in a graph.

    While a graph is traced, and unless `tuned.plain()` is in force, `twin` is called instead. It
    gets the plain function and then every argument by name.
    """

    def declare(plain: Function) -> Function:
        signature = inspect.signature(plain)

        @tf.autograph.experimental.do_not_convert  # no op branches on a tensor's value
        @functools.wraps(plain)
        def call(*args: Any, **kwargs: Any) -> Any:
            with tf.name_scope(plain.__name__):
                if twin is None or not tuned.is_on():
                    return plain(*args, **kwargs)
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                return twin(plain, **bound.arguments)

        return cast(Function, call)

    return declare
