"""Check the tape's gradients against finite differences, in float64."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops, tuned
from tfraw.custom_code import blamed_on
from tfraw.errors import TfrawError
from tfraw.study.checks.call import Float64, gradients_of, is_floating, quietly
from tfraw.study.checks.differences import TOLERANCE, Checked, against_finite_differences
from tfraw.study.computation import is_function, refuse_inputs
from tfraw.study.loaded_model import load_model, traced
from tfraw.study.summary import aligned
from tfraw.training.building import build_network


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
        wrong = [f"{v.name} at {v.entry}. {v.cause or ''}" for v in self.variables if not v.passed]
        verdict += f" to a relative error of {self.tolerance:g}"
        return "\n".join([aligned(table, "<<>>><"), "", *map(str.strip, wrong), verdict])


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
        with quietly():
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
        gradients = traced(lambda: gradients_of(loss, network.trainable))
        return _verdict(against_finite_differences(traced(loss), gradients, network.trainable))


def _check_function(function: Any, inputs: tuple[Any, ...]) -> GradientCheck:
    arrays = tf.nest.map_structure(lambda x: np.float64(x) if type(x) is float else x, inputs)
    precise = Float64(function, arrays, {})
    call = precise.call
    with precise.unchanged(), blamed_on(f"running {call.name} in float64"):
        if not precise.variables:
            raise TfrawError(
                "no input or trainable variable is floating-point, so none has a gradient"
            )
        if not [y for y in precise.run(call.outputs)() if is_floating("an output", y)]:
            raise TfrawError("no output is floating-point, so there is nothing to differentiate")
        loss, gradients = precise.run(call.loss), precise.run(call.gradients)
        return _verdict(against_finite_differences(loss, gradients, precise.variables))


def _verdict(checked: list[Checked]) -> GradientCheck:
    return GradientCheck(all(each.passed for each in checked), TOLERANCE, checked)
