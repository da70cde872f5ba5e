"""What `tf.GradientTape` does, in NumPy: record each op, then replay the record backwards.

Every op here returns its output and its backward pass. The chain rule is no more than calling
those backward passes from last to first, and adding up where a value was used more than once.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, as_float, in_floats


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array that a tape follows. NumPy refuses it, so nothing is computed off the record."""

    value: Array

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("the tape would miss this; use tape.apply(op, ...), or take its .value")


@dataclass(frozen=True)
class Record:
    op: str
    inputs: dict[str, Tensor]
    outputs: list[Tensor]
    backward: Callable[..., Gradients]


class Tape:
    def __init__(self) -> None:
        self.records: list[Record] = []

    def apply(self, op: Callable[..., Result], /, *arguments: Any, **options: Any) -> Any:
        """Run a reference op and record it. Arguments that are no `Tensor`s are constants."""
        signature = inspect.signature(op, annotation_format=Format.FORWARDREF)
        named = signature.bind(*arguments, **options).arguments
        inputs = {name: x for name, x in named.items() if isinstance(x, Tensor)}
        y, backward = op(**named | {name: as_float(x.value, name) for name, x in inputs.items()})
        outputs = [Tensor(each) for each in (y if isinstance(y, tuple) else [y])]
        self.records.append(Record(op.__name__, inputs, outputs, backward))
        return tuple(outputs) if isinstance(y, tuple) else outputs[0]

    def gradient(self, target: Tensor, sources: list[Tensor]) -> list[Array | None]:
        """That of the sum of `target` by each source, or None where it does not depend on one."""
        totals = {target: as_float(np.ones_like(target.value))}
        totals |= {x: total for _, x, _, total in self.replay(target)}
        return [totals.get(source) for source in sources]

    def replay(self, target: Tensor) -> Iterator[tuple[Record, Tensor, Array, Array]]:
        """For each use of a tensor, last first: what it adds to its gradient, and the total."""
        totals = {target: np.ones_like(target.value)}
        # An op ran before all that use its outputs, so here their gradients are complete.
        for record in reversed(self.records):
            if not any(y in totals for y in record.outputs):
                continue
            upstream = [totals.get(y, np.zeros_like(y.value)) for y in record.outputs]
            for name, share in record.backward(*upstream).items():
                if x := record.inputs.get(name):
                    totals[x] = totals.get(x, 0) + share
                    yield record, x, share, totals[x]


@in_floats
def add(a: Array, b: Array) -> Result:
    return a + b, lambda dy: {"a": _summed_to(a, dy), "b": _summed_to(b, dy)}


@in_floats
def multiply(a: Array, b: Array) -> Result:
    return a * b, lambda dy: {"a": _summed_to(a, dy * b), "b": _summed_to(b, dy * a)}


@in_floats
def mean(x: Array) -> Result:
    return x.mean(), lambda dy: {"x": np.full_like(x, dy / x.size)}


def _summed_to(x: Array, gradient: Array) -> Array:
    """Broadcasting uses a value many times, so its gradient is a sum."""
    gradient = np.sum(gradient, tuple(range(np.ndim(gradient) - np.ndim(x))))
    stretched = tuple(axis for axis, size in enumerate(np.shape(x)) if size == 1)
    return np.asarray(np.sum(gradient, stretched, keepdims=True))
