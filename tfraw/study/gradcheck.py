"""Check the tape's gradients against finite differences, in float64."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops, tuned
from tfraw.custom_code import blamed_on
from tfraw.errors import TfrawError
from tfraw.study.checks.float64 import float64_copies, in_float64
from tfraw.study.computation import (
    by_parameter,
    is_function,
    name_of,
    named_leaves,
    refuse_inputs,
    variables_of,
)
from tfraw.study.loaded_model import load_model, restoring, traced
from tfraw.study.summary import aligned
from tfraw.training.building import build_network

TOLERANCE = 1e-4
_STEPS = (1e-6, 1e-7, 1e-5, 1e-8)
_ENTRIES = 12  # of a large variable that are tried singly

type Loss = Callable[[], tf.Tensor]
type Gradients = Sequence[tf.Tensor | None]


@dataclass(frozen=True)
class Checked:
    """The worst of the directions that were tried for one variable."""

    name: str
    shape: list[int]
    error: float  # relative
    tape: float | None  # None if the tape has no gradient for it at all
    finite_difference: float
    passed: bool


@dataclass(frozen=True)
class GradientCheck:
    passed: bool
    tolerance: float
    variables: list[Checked]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        table = [("variable", "shape", "tape", "finite difference", "worst error", "")]
        table += [
            (
                each.name,
                str(each.shape),
                "none" if each.tape is None else f"{each.tape:.6g}",
                f"{each.finite_difference:.6g}",
                f"{each.error:.1e}",
                "ok" if each.passed else "WRONG",
            )
            for each in self.variables
        ]
        verdict = "every gradient agrees" if self.passed else "some gradients do not agree"
        return f"{aligned(table, '<<>>><')}\n\n{verdict} to a relative error of {self.tolerance:g}"


def gradcheck(target: Any = None, *inputs: Any, **settings: Any) -> GradientCheck:
    """Check a function, `gradcheck(f, x, w)`; a run, `gradcheck(run)`; or `gradcheck(model="cnn")`.

    A function or a module is checked for each floating-point input and each trainable variable
    that it uses, and a model for each trainable variable, on its training loss.
    """
    if is_function(target):
        if settings:
            raise TfrawError(
                "give a function's inputs after it, as in gradcheck(f, x); "
                "for a model, write gradcheck(model=MyNet)"
            )
        return _check_function(target, inputs)
    refuse_inputs(target, inputs)
    loaded = load_model(target, settings)
    if isinstance(loaded.network.custom.get("model"), tf.Module):
        raise TfrawError("the check builds the model again in float64, so pass its class")
    original = loaded.network
    network = build_network(
        replace(original.settings, precision="float32", batch_size=2),
        original.preprocessing,
        original.custom,
        tf.float64,
    )
    for copy, variable in zip(network.variables.values(), original.variables.values(), strict=True):
        copy.assign(tf.cast(variable, copy.dtype))
    examples = loaded.examples(3)
    batch = network.batch(examples.inputs, examples.targets)

    def loss() -> tf.Tensor:
        return network.objective(network(batch.inputs, training=True, key=ops.Key(0)), batch)

    # Traced, it takes the tricks that training takes, so their gradients are what is checked.
    with (
        blamed_on("running the model in float64"),
        tuned.using(tuned.choose(plain=original.settings.plain)),
    ):
        gradients = traced(lambda: _gradients(loss, network.trainable))
        return against_finite_differences(traced(loss), gradients, network.trainable)


def _check_function(function: Any, inputs: tuple[Any, ...]) -> GradientCheck:
    """Check its graph, in float64 and on copies of its variables; or else run it eagerly."""
    given, name = by_parameter(function, inputs), name_of(function)
    failures = []
    for dtype in (None, tf.float32, tf.float64):  # the inputs' type must suit the variables'
        arguments, loss = _as_loss(function, given, dtype)
        try:
            with blamed_on(f"tracing {name}"):
                forward = tf.function(loss).get_concrete_function()
                variables = _differentiable(function, arguments, forward.variables)
                backward = tf.function(partial(_gradients, loss, variables)).get_concrete_function()
        except TfrawError as error:
            failures.append(error)
            continue
        with blamed_on(f"running {name} in float64"):
            copies = float64_copies([*backward.variables, *variables.values()])
            return against_finite_differences(
                in_float64(forward, copies),
                in_float64(backward, copies),
                {key: copies[id(variable.handle)] for key, variable in variables.items()},
            )
    with blamed_on(f"{failures[0]}\nRunning it eagerly in float64"):
        return _check_eagerly(function, *_as_loss(function, given, tf.float64))


def _check_eagerly(function: Any, arguments: dict[str, Any], loss: Loss) -> GradientCheck:
    with restoring(variables_of(function, arguments).values()):
        with tf.GradientTape() as tape:
            loss()
        variables = _differentiable(function, arguments, tape.watched_variables())
        for name, variable in variables.items():
            if variable.dtype != tf.float64:
                raise TypeError(f"{name} is {variable.dtype.name}, which is too coarse to check")
        with restoring(variables.values()):
            return against_finite_differences(loss, partial(_gradients, loss, variables), variables)


def _as_loss(
    function: Any, given: dict[str, Any], dtype: tf.DType | None
) -> tuple[dict[str, Any], Loss]:
    """The inputs by name, with a variable for each array of floats; and one number from them."""
    given = {name: np.array(x) if _is_list_of_floats(x) else x for name, x in given.items()}
    leaves = dict(leaf for each in given.items() for leaf in named_leaves(*each))
    made = {
        name: tf.Variable(tf.cast(np.asarray(x), dtype) if dtype else x)
        for name, x in leaves.items()
        if _is_floating(name, x) and not isinstance(x, tf.Variable)
    }

    def loss() -> tf.Tensor:
        filled = [made[name].read_value() if name in made else leaves[name] for name in leaves]
        return _weighted_sum(function(*tf.nest.pack_sequence_as(tuple(given.values()), filled)))

    return leaves | made, loss


@tf.autograph.experimental.do_not_convert
def _weighted_sum(outputs: Any) -> tf.Tensor:
    """The weights are random: a plain sum would hide, say, a wrong softmax gradient."""
    terms = []
    for seed, y in enumerate(y for y in tf.nest.flatten(outputs) if _is_floating("an output", y)):
        if tf.executing_eagerly() and tf.convert_to_tensor(y).dtype != tf.float64:
            raise TypeError("an output is not float64, and so too coarse; keep the inputs' type")
        weights = tf.random.stateless_normal(tf.shape(y), [seed, 0], dtype=tf.float64)
        terms.append(tf.reduce_sum(tf.cast(y, tf.float64) * weights))
    if not terms:
        raise TfrawError("no output is floating-point, so there is nothing to differentiate")
    return tf.add_n(terms)


def _is_list_of_floats(value: Any) -> bool:
    kinds = set(map(type, tf.nest.flatten(value)))
    is_list = type(value) in (list, tuple) and not any(isinstance(x, Mapping) for x in value)
    return is_list and kinds - {int} in ({float}, {np.float64})


def _is_floating(name: str, value: Any) -> bool:
    """Whether it has a gradient. What may hide one is refused."""
    if isinstance(value, np.ndarray | np.generic | tf.Tensor | tf.Variable | float):
        dtype = tf.as_dtype(getattr(value, "dtype", tf.float64))
        if not dtype.is_complex:
            return bool(dtype.is_floating)
        kind = dtype.name
    elif isinstance(value, int | str | bytes | tf.DType | None) or is_function(value):
        return False
    else:
        kind = f"a {type(value).__name__}"
    raise TfrawError(
        f"{name} is {kind}, which cannot be checked; expected real, dense arrays, alone or in "
        "lists, tuples and dictionaries. Wrap the function in one that takes and returns those"
    )


def _differentiable(
    function: Any, arguments: dict[str, Any], used: Sequence[tf.Variable]
) -> dict[str, tf.Variable]:
    wanted = {each.ref() for each in arguments.values() if isinstance(each, tf.Variable)}
    wanted |= {each.ref() for each in used if each.trainable}
    variables = {
        name: variable
        for name, variable in variables_of(function, arguments, used).items()
        if variable.ref() in wanted and _is_floating(name, variable) and tf.size(variable)
    }
    if not variables:
        raise TfrawError("no input or trainable variable is floating-point, so none has a gradient")
    return variables


def _gradients(loss: Loss, variables: Mapping[str, tf.Variable]) -> Gradients:
    with tf.GradientTape() as tape:
        tape.watch(list(variables.values()))
        value = loss()
    found = tape.gradient(value, list(variables.values()))
    return [None if gradient is None else tf.convert_to_tensor(gradient) for gradient in found]


def against_finite_differences(
    loss: Loss, gradients: Callable[[], Gradients], variables: Mapping[str, tf.Variable]
) -> GradientCheck:
    """Compare a loss's slopes with `gradients`, one for each float64 variable. It moves them."""
    # At a kink there is no gradient to check, and zero biases on a black background sit exactly on
    # ReLU's. A nudge moves every unit off it.
    random = np.random.default_rng(0)
    for variable in variables.values():
        values = variable.numpy()
        size = 1e-3 * random.uniform(0.1, 1, values.shape)
        direction = np.where(values, values * random.choice([-1, 1], values.shape), 1)
        variable.assign(values + size * direction)

    if abs(float(loss()) - float(loss())) > 1e-12:
        raise TfrawError(
            "the same inputs gave two different values, so there is no slope to measure; draw any "
            "randomness from the model's key, as ops.dropout(x, rate, key) does"
        )
    checked = [
        _check_variable(name, variables[name], g, loss, random)
        for name, g in zip(variables, gradients(), strict=True)
    ]
    return GradientCheck(all(each.passed for each in checked), TOLERANCE, checked)


def _check_variable(
    name: str,
    variable: tf.Variable,
    gradient: tf.Tensor | None,
    loss: Loss,
    random: np.random.Generator,
) -> Checked:
    centre = np.asarray(variable.numpy())
    slopes = (
        np.zeros_like(centre) if gradient is None else np.asarray(gradient).reshape(centre.shape)
    )

    def slope_along(direction: np.ndarray, step: float) -> float:
        ends = []
        for sign in (1, -1):
            variable.assign(centre + sign * step * direction)
            ends.append(float(loss()))
        return (ends[0] - ends[1]) / (2 * step)

    # Differences of rounded losses cannot resolve a slope below this.
    floor = max(1e-3 * float(np.abs(slopes).max()), 1e-5 * max(1.0, abs(float(loss()))))
    worst = (-1.0, 0.0, 0.0)
    for direction in _directions(slopes, random):
        expected, tries = float(np.sum(slopes * direction)), []
        for step in _STEPS:  # a kink within reach spoils one step size; a wrong gradient spoils all
            found = slope_along(direction, step)
            error = abs(found - expected) / max(abs(found), abs(expected), floor)
            tries.append((error if np.isfinite(error) else 1.0, expected, found))
            if error < TOLERANCE / 10:
                break
        worst = max(worst, min(tries))
    variable.assign(centre)
    error, expected, found = worst
    tape = None if gradient is None else expected
    return Checked(name, list(centre.shape), error, tape, found, passed=error < TOLERANCE)


def _directions(slopes: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """One that moves every entry at once, then single entries: the steepest, and others."""
    everything = np.asarray(random.normal(size=slopes.shape))
    yield everything / np.linalg.norm(everything.ravel())
    others = random.choice(slopes.size, min(slopes.size, _ENTRIES), replace=False)
    for place in dict.fromkeys([np.abs(slopes).argmax(), *others]):
        single = np.zeros_like(slopes)
        single.flat[place] = 1
        yield single
