"""Check the tape's gradients against finite differences, in float64."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops, tuned
from tfraw.errors import TfrawError
from tfraw.models.own import blamed_on
from tfraw.study.loaded_model import load_model, traced
from tfraw.training.network import Network
from tfraw.training.step import loss_of

TOLERANCE = 1e-4
_STEPS = (1e-6, 1e-7, 1e-5, 1e-8)
_ENTRIES = 12  # of a large variable that are tried singly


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


def gradcheck(target: Any = None, *inputs: Any, **settings: Any) -> GradientCheck:
    """Check a function, `gradcheck(f, x, w)`; a run, `gradcheck(run)`; or `gradcheck(model="cnn")`.

    A function is checked for each of its floating-point inputs, and a model for each trainable
    variable, on its training loss.
    """
    if callable(target):
        if not inputs or settings:
            raise TfrawError(
                "give a function's inputs after it, as in gradcheck(f, x); "
                "for a model, write gradcheck(model=MyNet)"
            )
        return _check_function(target, inputs)
    loaded = load_model(target, settings)
    if isinstance(loaded.network.own.get("model"), tf.Module):
        raise TfrawError("the check builds the model again in float64, so pass its class")
    original = loaded.network
    network = Network(
        replace(original.settings, precision="float32", batch_size=2),
        original.preprocessing,
        original.own,
        tf.float64,
    )
    for copy, variable in zip(network.variables.values(), original.variables.values(), strict=True):
        copy.assign(tf.cast(variable, copy.dtype))
    examples = loaded.examples(3)
    batch = network.batch(examples.inputs, examples.targets)

    def loss() -> tf.Tensor:
        return loss_of(network, network(batch.inputs, training=True, key=ops.Key(0)), batch)

    # Traced, it takes the tricks that training takes, so their gradients are what is checked.
    with (
        blamed_on("running the model in float64"),
        tuned.using(tuned.choose(plain=original.settings.plain)),
    ):
        return _check(loss, network.trainable, traced)


def _check_function(function: Callable[..., Any], inputs: tuple[Any, ...]) -> GradientCheck:
    arrays = [np.asarray(value) for value in inputs]
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    names += [f"input {place}" for place in range(len(names), len(inputs))]
    variables = {
        name: tf.Variable(a.astype(np.float64))
        for name, a in zip(names, arrays, strict=False)
        if a.dtype.kind == "f"
    }
    if not variables:
        raise TfrawError("no input is floating-point, so there is nothing to differentiate by")

    def weighted_sum() -> tf.Tensor:
        arguments = [
            tf.convert_to_tensor(variables[n]) if n in variables else v
            for n, v in zip(names, inputs, strict=False)
        ]
        outputs = [y for y in tf.nest.flatten(function(*arguments)) if y.dtype.is_floating]
        if any(y.dtype != tf.float64 for y in outputs):
            raise TfrawError(
                "the function gave float32 for float64 inputs, which is too coarse to check; "
                "let it keep its inputs' type"
            )
        random = np.random.default_rng(0)  # a plain sum would hide, say, a wrong softmax gradient
        return tf.add_n([tf.reduce_sum(y * random.normal(size=tuple(y.shape))) for y in outputs])

    return _check(weighted_sum, variables, lambda function: function)


def _check(
    loss: Callable[[], tf.Tensor],
    variables: Mapping[str, tf.Variable],
    compile_: Callable[[Any], Any],
) -> GradientCheck:
    # At a kink there is no gradient to check, and zero biases on a black background sit exactly on
    # ReLU's. A nudge moves every unit off it.
    random = np.random.default_rng(0)
    for variable in variables.values():
        values = variable.numpy()
        size = 1e-3 * random.uniform(0.1, 1, values.shape)
        direction = np.where(values, values * random.choice([-1, 1], values.shape), 1)
        variable.assign(values + size * direction)

    def gradients() -> list[tf.Tensor | None]:
        with tf.GradientTape() as tape:
            value = loss()
        found = tape.gradient(value, list(variables.values()))
        return [None if gradient is None else tf.convert_to_tensor(gradient) for gradient in found]

    value_of = compile_(loss)
    if abs(float(value_of()) - float(value_of())) > 1e-12:
        raise TfrawError(
            "the same inputs gave two different values, so there is no slope to measure; draw any "
            "randomness from the model's key, as ops.dropout(x, rate, key) does"
        )
    checked = [
        _check_variable(name, variables[name], g, value_of, random)
        for name, g in zip(variables, compile_(gradients)(), strict=True)
    ]
    return GradientCheck(all(each.passed for each in checked), TOLERANCE, checked)


def _check_variable(
    name: str,
    variable: tf.Variable,
    gradient: tf.Tensor | None,
    loss: Callable[[], tf.Tensor],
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
