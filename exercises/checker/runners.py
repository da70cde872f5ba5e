"""Call a solution on one case, and name its results. Those that others depend on come first."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.study.checks.call import Call, gradients_of, weighted_sum

Function = Callable[..., Any]
Case = dict[str, Any]
Results = dict[str, np.ndarray]
Runner = Callable[[Function, Case, type], Results]


class Wrong(Exception):
    """The solution ran, but what it returned is not right."""


def in_tensorflow(*outputs: str, statistics: tuple[str, ...] = ()) -> Runner:
    """The results are the outputs, the statistics after them, and the tape's gradients."""
    names = (*outputs, *statistics)

    def run(function: Function, case: Case, dtype: type) -> Results:
        def call(**inputs: Any) -> list[tf.Tensor]:
            return _arrays(function(**inputs), names, tf.Tensor)

        checked = Call(call, (), case, tf.as_dtype(dtype))
        # Training never follows a gradient by the labels, and right answers differ in it.
        watched = {name: x for name, x in checked.inputs.items() if name != "targets"}
        results = dict(zip(names, map(np.asarray, checked.outputs()), strict=True))
        gradients = gradients_of(lambda: weighted_sum(checked.outputs()[: len(outputs)]), watched)
        ordered = {name: results[name] for name in (*statistics, *reversed(outputs))}
        return ordered | {
            f"tape's gradient by {name}": np.zeros(watched[name].shape) if g is None else g.numpy()
            for name, g in gradients.items()
        }

    return run


def in_numpy(*names: str) -> Runner:
    def run(function: Function, case: Case, dtype: type) -> Results:
        returned = function(*(array.copy() for array in case.values()))
        return dict(zip(names, _arrays(returned, names, np.ndarray), strict=True))

    return run


def adam(function: Function, case: Case, dtype: type) -> Results:
    start = case["weights"].astype(dtype)
    weights, mean, square = map(tf.Variable, (start, 0 * start, 0 * start))
    for t, gradient in enumerate(tf.constant(case["gradient at each step"].astype(dtype)), 1):
        function(weights, gradient, mean, square, t, case["rate"])
    change = weights.numpy() - start  # a wrong sign or factor shows here, and not in the weights
    return {"mean": mean.numpy(), "square": square.numpy(), "change in the weights": change}


def tape(function: Function, case: Case, dtype: type) -> Results:
    values = {name: value for name, value in case.items() if name != "program"}
    records = []
    for line in case["program"]:
        output, _, left, operator, right = line.split()
        a, b = values[left], values[right]
        values[output] = {"+": a + b, "*": a * b, "@": a @ b}[operator]
        backward = (lambda dy: (dy, dy)) if operator == "+" else _product_backward(a, b)
        records.append((output, (left, right), backward))
    reached = {"loss"}
    for output, inputs, _ in reversed(records):
        reached.update(inputs if output in reached else ())
    names = [name for name in values if name in reached - {"loss"}]
    gradients = function(records, "loss")
    if not isinstance(gradients, dict):
        raise Wrong(f"It returned {type(gradients).__name__}; expected a dictionary.")
    if missing := [name for name in names if name not in gradients]:
        raise Wrong(f"No gradient reached {missing[0]} in: {'; '.join(case['program'])}")
    return {f"gradient by {name}": np.asarray(gradients[name], float) for name in names}


def _product_backward(a: np.ndarray, b: np.ndarray) -> Function:
    return lambda dy: (dy * b, dy * a)


def _arrays(returned: Any, names: tuple[str, ...], kind: type) -> list[Any]:
    values = tf.nest.flatten(returned)
    if any(value is ... for value in values):
        raise Wrong("A ... is still to be filled in.")
    if len(values) != len(names) or not all(isinstance(value, kind) for value in values):
        found = ", ".join(type(value).__name__ for value in values[:4])
        raise Wrong(f"It returned {found}; expected one {kind.__name__} each: {', '.join(names)}.")
    return values
