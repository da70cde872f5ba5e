"""What the reference functions return, and the layouts that they take."""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray
Gradients = dict[str, Array]
Result = tuple[Any, Callable[..., Gradients]]  # the output or outputs, and the backward pass


def no_gradient(_: Array) -> Gradients:
    return {}


def through_channels_last(function: Callable[..., Result], x: Array, *arguments: Any) -> Result:
    """Run a function of channels-last pictures on channels-first ones."""
    y, backward = function(np.moveaxis(x, 1, -1), *arguments)

    def moved_backward(dy: Array) -> Gradients:
        gradients = backward(np.moveaxis(dy, 1, -1))
        return {**gradients, "x": np.moveaxis(gradients["x"], -1, 1)}

    return np.moveaxis(y, -1, 1), moved_backward
