"""The `@op` decorator: a name in the traced graph, and the hand-over to a tuned form."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import tensorflow as tf

from tfraw import tuned


def op[Function: Callable[..., Any]](*tuned_forms: Any) -> Callable[[Function], Function]:
    """Run a function under its own name scope, which is how the study tools find it in a graph.

    Each of the `tuned_forms` whose trick is on may take the call instead. It gets the plain
    function, and then every argument.
    """

    def declare(plain: Function) -> Function:
        signature = inspect.signature(plain)

        @tf.autograph.experimental.do_not_convert  # no op branches on a tensor's value
        @functools.wraps(plain)
        def call(*args: Any, **kwargs: Any) -> Any:
            with tf.name_scope(plain.__name__):
                for form in (form for form in tuned_forms if tuned.is_on(form.__name__)):
                    arguments = signature.bind(*args, **kwargs)
                    arguments.apply_defaults()
                    with tf.name_scope(form.__name__):
                        if (result := form(plain, *arguments.args)) is not NotImplemented:
                            return result
                return plain(*args, **kwargs)

        return cast(Function, call)

    return declare
