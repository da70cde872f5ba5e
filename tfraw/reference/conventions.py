"""What the reference functions return, and the number types and layouts that they take."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray
Gradients = dict[str, Array]
Result = tuple[Any, Callable[..., Gradients]]  # the output or outputs, and the backward pass


def as_float(value: Any, name: str = "") -> Any:
    """Integers and booleans truncate and overflow, so they become float64. Indices are kept."""
    is_whole = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biu"
    return value.astype(float) if is_whole and name not in ("ids", "labels", "lengths") else value


def in_floats[**P](op: Callable[P, Result]) -> Callable[P, Result]:
    """Pass an op's arrays, and the gradients that its backward pass takes, through `as_float`."""
    signature = inspect.signature(op)

    @functools.wraps(op)
    def call(*arguments: P.args, **options: P.kwargs) -> Result:
        bound = signature.bind(*arguments, **options)
        for name, value in bound.arguments.items():
            if signature.parameters[name].annotation in (Array, Array | None):
                bound.arguments[name] = as_float(value, name)
        y, backward = op(*bound.args, **bound.kwargs)
        return y, lambda *upstream: backward(*map(as_float, upstream))

    return call


def no_gradient(_: Array) -> Gradients:
    return {}


def through_channels_last(function: Callable[..., Result], x: Array, *arguments: Any) -> Result:
    """Run a function of channels-last images on channels-first ones."""
    y, backward = function(np.moveaxis(x, 1, -1), *arguments)

    def moved_backward(dy: Array) -> Gradients:
        gradients = backward(np.moveaxis(dy, 1, -1))
        return {**gradients, "x": np.moveaxis(gradients["x"], -1, 1)}

    return np.moveaxis(y, -1, 1), moved_backward
