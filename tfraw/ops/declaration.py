"""The `@op` decorator: a name in the traced graph, and a place for a faster form to stand in."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any, cast

import tensorflow as tf

# If set, it is called in place of each op, with the op's definition and then its arguments.
substitute = contextvars.ContextVar[Callable[..., Any] | None]("substitute", default=None)


def op[Function: Callable[..., Any]](definition: Function) -> Function:
    """Run a function under its own name scope, which is how the study tools find it in a graph."""

    @tf.autograph.experimental.do_not_convert  # no op branches on a tensor's value
    @functools.wraps(definition)
    def call(*args: Any, **kwargs: Any) -> Any:
        with tf.name_scope(definition.__name__):
            if stand_in := substitute.get():
                return stand_in(definition, *args, **kwargs)
            return definition(*args, **kwargs)

    return cast(Function, call)
