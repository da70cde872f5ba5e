"""Find out by experiment whether a custom model keeps its two modes apart, and is causal."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.layers import BatchNorm, Dropout, GaussianNoise

type Forward = Callable[[np.ndarray], tf.Tensor]
_CUTS = 64  # the most positions from which a window's tokens are changed
_ROUNDING = 1e-5  # of the largest output


@contextlib.contextmanager
def restoring(variables: Iterable[tf.Variable]) -> Iterator[None]:
    """Put every variable back afterwards, whatever was done to it."""
    before = [(variable, variable.numpy()) for variable in variables]
    try:
        yield
    finally:
        for variable, value in before:
            variable.assign(value)


@contextlib.contextmanager
def perturbed(variables: Mapping[str, tf.Variable]) -> Iterator[None]:
    """Move every weight for a while, since one that starts at zero hides all that feeds it."""
    random = np.random.default_rng(0)
    with restoring(variables.values()):
        for variable in variables.values():
            if variable.trainable and variable.dtype.is_floating:
                value = variable.numpy()
                noise = random.normal(0, 0.5 / math.sqrt(math.prod(value.shape[:-1])), value.shape)
                variable.assign(value + noise.astype(value.dtype))
        yield


@contextlib.contextmanager
def wrong_modes(training: bool) -> Iterator[list[str]]:
    """Collect the names of the Dropouts and BatchNorms that are called in the other mode."""
    found: list[str] = []

    def spy_on(call: Callable[..., Any], expected: bool = training) -> Callable[..., Any]:
        @tf.autograph.experimental.do_not_convert
        def spy(layer: Any, x: Any, training: Any = False, *args: Any, **kwargs: Any) -> Any:
            if training is (not expected) and not getattr(layer, "is_frozen", False):
                found.append(type(layer).__name__)
            return call(layer, x, training, *args, **kwargs)

        return spy

    with contextlib.ExitStack() as stack:
        for kind in (BatchNorm, Dropout, GaussianNoise):
            stack.callback(setattr, kind, "__call__", kind.__call__)
            kind.__call__ = spy_on(kind.__call__)  # type: ignore[method-assign]
        yield found


def is_random(forward: Forward, inputs: np.ndarray) -> bool:
    return _differ(forward(inputs), forward(inputs))


def sees_later_tokens(forward: Forward, ids: np.ndarray, vocabulary: int) -> bool:
    """Whether changing the tokens after some position changes an output up to it."""
    outputs, positions = np.asarray(forward(ids)), np.arange(ids.shape[1])
    other_ids = 1 + ids % (vocabulary - 1)  # each differs, and none is padding
    for cut in positions[1:][np.random.default_rng(0).permutation(len(positions) - 1)[:_CUTS]]:
        changed = np.asarray(forward(np.where(positions < cut, ids, other_ids)))
        if _differ(changed[:, :cut], outputs[:, :cut]):
            return True
    return False


def _differ(a: Any, b: Any) -> bool:
    return bool(np.abs(a - b).max() > _ROUNDING * np.abs(b).max())
