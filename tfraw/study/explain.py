"""One op, worked through: equation, numbers, both sources, and the kernels that run."""

import inspect
import re
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import tuned
from tfraw.errors import unknown
from tfraw.ops.catalogue import CATALOGUE
from tfraw.study import explain_tape

_BOOKKEEPING = ("Const", "Placeholder", "Identity", "Shape", "ShapeN", "BroadcastGradientArgs")


@dataclass(frozen=True)
class Explanation:
    name: str
    about: str
    equation: str
    arguments: dict[str, Any]
    outputs: dict[str, np.ndarray]
    upstream: dict[str, np.ndarray]  # a dummy gradient of the loss by each output
    gradients: dict[str, np.ndarray]  # what the tape makes of it, for each input
    source: str
    reference_source: str
    forward_kernels: list[str]
    gradient_kernels: list[str]

    def __str__(self) -> str:
        backward = _values(_named("d", self.upstream) | _named("-> d", self.gradients))
        sections = {
            f"{self.name}: {self.about}": self.equation,
            "Forward": _values(self.arguments | _named("-> ", self.outputs)),
            "Backward, from the loss's gradient by the output": backward or "It has no gradient.",
            "In TensorFlow": self.source,
            "In NumPy, with the backward pass by hand": self.reference_source,
            "Kernels of the op": ", ".join(self.forward_kernels),
            "Kernels of its gradient": ", ".join(self.gradient_kernels) or "none",
        }
        return "\n\n".join(
            f"{title}\n\n{textwrap.indent(body.rstrip(), '    ')}"
            for title, body in sections.items()
        )

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def explain(name: str | None = None) -> Explanation | explain_tape.Walk | dict[str, str]:
    """Work an op through on its tiny example. With no name, list the ops and what each does."""
    if name is None:
        return {e.name: e.about for e in CATALOGUE.values()} | {"tape": explain_tape.ABOUT}
    if name == "tape":
        return explain_tape.walk()
    if name not in CATALOGUE:
        raise unknown("op", name, [*CATALOGUE, "tape"])
    entry = CATALOGUE[name]
    inputs = {key: value for key, value in entry.example.items() if isinstance(value, np.ndarray)}
    kernels: list[list[str]] = []

    def forward_and_backward(tensors: dict[str, tf.Tensor]) -> Any:
        watched = {key: tensors[key] for key in entry.differentiable}
        with tf.GradientTape() as tape:
            tape.watch(watched)
            outputs = tf.nest.flatten(entry.function(**{**entry.example, **tensors}))
        forward = outputs[0].graph.get_operations()
        ys = outputs[: len(entry.outputs)] if watched else []
        upstream = [
            tf.constant(1 + np.arange(y.shape.num_elements()), y.dtype, y.shape) for y in ys
        ]
        gradients = tape.gradient(ys, watched, upstream) if watched else {}
        gradients = {key: tf.convert_to_tensor(value) for key, value in gradients.items()}
        for operations in (forward, outputs[0].graph.get_operations()[len(forward) :]):
            kinds = dict.fromkeys(op.type for op in operations)
            kernels.append([kind for kind in kinds if kind not in _BOOKKEEPING])
        return outputs, upstream, gradients

    with tuned.plain():
        tensors = {key: tf.constant(value) for key, value in inputs.items()}
        results = tf.function(forward_and_backward, autograph=False)(tensors)
    outputs, upstream, gradients = tf.nest.map_structure(np.asarray, results)
    return Explanation(
        name,
        entry.about,
        entry.equation,
        {key: getattr(value, "__name__", value) for key, value in entry.example.items()},
        dict(zip((*entry.outputs, *entry.statistics), outputs, strict=True)),
        dict(zip(entry.outputs, upstream, strict=False)),
        {key: gradients[key] for key in entry.differentiable},
        _source(entry.function),
        _source(entry.reference),
        *kernels,
    )


def _source(function: Any) -> str:
    """A function without its docstring, then the helpers beside it that it calls."""
    function = inspect.unwrap(function)
    text = re.sub(r'\n +""".*?"""', "", inspect.getsource(function), count=1, flags=re.DOTALL)
    helpers = [
        helper
        for key, helper in function.__globals__.items()
        if inspect.isfunction(helper)
        and helper.__module__ == function.__module__
        and key not in CATALOGUE
        and key != function.__name__
        and re.search(rf"(?<![\w.]){key}\(", text)
    ]
    return "\n".join([text, *map(_source, helpers)])


def _named(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {prefix + name: value for name, value in values.items()}


def _values(values: dict[str, Any]) -> str:
    lines = []
    width = max(map(len, values), default=0)
    for name, value in values.items():
        label = f"{name:>{width}} = "
        if isinstance(value, np.ndarray):  # axes of size 1 would only add brackets
            text = np.array2string(
                np.squeeze(value) + 0, precision=4, suppress_small=True, prefix=label
            )
            lines.append(f"{label}{text}   shape {list(value.shape)}")
        else:
            lines.append(f"{label}{value}")
    return "\n".join(lines)
