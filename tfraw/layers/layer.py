"""What tfraw asks of any layer or model: to be called, and to own its variables."""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf


def accepted(function: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    """Those of the `offered` keywords that `function` takes."""
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {name: value for name, value in offered.items() if takes_any or name in parameters}


def call(function: Callable[..., Any], *inputs: Any, **offered: Any) -> Any:
    """Call `function` with the keywords that it takes, and leave out the others."""
    return function(*inputs, **accepted(function, **offered))


def named_variables(module: tf.Module) -> dict[str, tf.Variable]:
    """A module's variables in the order they were made, by attribute path: `conv1/kernel`.

    `module.variables` is sorted by attribute name instead, and the variables' own names can repeat.
    """
    found: dict[str, tf.Variable] = {}
    seen = set()

    def visit(owner: Any, path: tuple[str, ...]) -> None:
        if id(owner) in seen:
            return
        seen.add(id(owner))
        if isinstance(owner, tf.Variable):
            found["/".join(path)] = owner
        else:
            for name, child in tf.train.TrackableView.children(owner).items():
                visit(child, (*path, name))

    visit(module, ())
    return found
