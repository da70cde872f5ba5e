"""The one way in which every layer is called, and how any other function is adapted to it."""

import abc
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfraw import ops

KEYWORDS = {"training", "key", "lengths"}


class Layer(tf.Module, abc.ABC):
    """`layer(x, training=..., key=..., lengths=...)`. Each reads only the keywords that it needs.

    `key` decides what is random, and `lengths` says where the padding of each sequence starts.
    """

    @abc.abstractmethod
    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> Any: ...


class Lambda(Layer):
    """Any function or module as a layer: `Lambda(ops.max_pool, size=2)`, `Lambda(lambda x: x * x)`.

    It is passed those of `training`, `key` and `lengths` that it has a name for.
    """

    def __init__(self, function: Callable[..., tf.Tensor], **options: Any) -> None:
        super().__init__()
        self.function, self.options = function, options
        self.takes = accepted(function, KEYWORDS - set(options))

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        offered = {"training": training, "key": key, "lengths": lengths}
        return self.function(x, **self.options, **{name: offered[name] for name in self.takes})


def as_layer(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    return function if set(accepted(function, KEYWORDS)) == KEYWORDS else Lambda(function)


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations stay unevaluated, since they may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def accepted(function: Callable[..., Any], names: set[str]) -> list[str]:
    """Those of the keywords that `function` takes."""
    parameters = parameters_of(function)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return sorted(name for name in names if takes_any or name in parameters)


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
