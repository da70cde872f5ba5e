"""The whole unit test of an op, in one call."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import tuned
from tfraw.custom_code import blamed_on
from tfraw.errors import TfrawError, listed, unknown
from tfraw.study.checks import causes
from tfraw.study.checks.call import Call, Float64, is_floating, named_outputs, quietly, upstream
from tfraw.study.checks.differences import against_finite_differences
from tfraw.study.computation import by_parameter, is_function
from tfraw.study.loaded_model import traced
from tfraw.study.summary import aligned

CHECKS = {  # in order; each is a method of `_Checks`
    "values": "the outputs are the reference's",
    "gradients": "the tape agrees with finite differences",
    "backward": "the tape agrees with the reference's backward pass",
    "second_gradients": "so does the gradient of the gradient, with finite differences",
    "float32": "float32 stays near float64",
    "graph": "tf.function gives the eager outputs and gradients",
    "tuned": "so it does with tfraw's speed tricks",
    "xla": "so it does with jit_compile=True",
    "batch": "it traces for an unknown batch size",
}
_NUDGED = (
    "Every input was first nudged by a thousandth. If one must stay exact, as probabilities that "
    "sum to 1 must, bind it inside the function."
)
_FLOAT64 = 1e-6  # not smaller, because TensorFlow keeps an op's attributes in float32
_FLOAT32 = 2e-4


@dataclass(frozen=True)
class OpReport:
    """The largest relative error of each check. None if it was skipped, or does not apply."""

    name: str
    errors: dict[str, float | None]
    skipped: tuple[str, ...]

    def __repr__(self) -> str:
        table = [("check", "that", "worst error")]
        for check, error in self.errors.items():
            outcome = "skipped" if check in self.skipped else "does not apply"
            table.append((check, CHECKS[check], outcome if error is None else f"{error:.1e}"))
        count = sum(error is not None for error in self.errors.values())
        verdict = f"{self.name} passes {count} of {len(CHECKS)} checks"
        if self.errors["gradients"] is None and "gradients" not in self.skipped:
            verdict += "; no gradient was checked, as that takes arrays of floats in and out"
        return f"{aligned(table, '<<>')}\n\n{verdict}"


def check_op(
    function: Any,
    /,
    *inputs: Any,
    reference: Callable[..., Any] | None = None,
    skip: str | Collection[str] = (),
    **keywords: Any,
) -> OpReport:
    """Test `function(*inputs, **keywords)`, and raise `AssertionError` for the first failed check.

    Arrays of floats and trainable variables are differentiated; a Python number is an option.
    `reference` takes the same arguments in NumPy, and returns the output or `(output, backward)`.
    `skip` names the `CHECKS` to leave out.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    skip = (skip,) if isinstance(skip, str) else tuple(skip)
    if strangers := [name for name in skip if name not in CHECKS]:
        raise unknown("check", strangers[0], CHECKS)
    if not is_function(function):
        raise TfrawError(f"expected a function or a tf.Module, not a {type(function).__name__}")
    errors: dict[str, float | None] = dict.fromkeys(CHECKS)
    with tf.device("CPU"), tuned.plain(), quietly():  # a GPU's float32 products keep only 10 bits
        checks = _Checks(function, inputs, keywords, reference)
        for check in (name for name in CHECKS if name not in skip):
            try:
                with checks.precise.unchanged(), blamed_on("running it"):
                    errors[check] = getattr(checks, check)()
            except TfrawError as error:
                raise AssertionError(
                    f"{checks.call.name} fails the check {check!r}: {error}\n"
                    f"If that is as it should be, pass skip={[*skip, check]!r}."
                ) from error.__cause__
    return OpReport(checks.call.name, errors, skip)


class _Checks:
    """Each check gives its largest error, or None if it does not apply, or raises."""

    def __init__(self, function: Any, inputs: Any, keywords: Any, reference: Any) -> None:
        self.given, self.reference = (function, inputs, keywords), reference
        self.precise = Float64(*self.given)
        self.call = self.precise.call

    def values(self) -> float | None:
        if self.reference is None:
            return None
        found, expected = (named_outputs(each) for each in (self._outputs, self._expected[0]))
        if found.keys() != expected.keys():
            raise TfrawError(f"it gives {len(found)} outputs, and the reference {len(expected)}")
        return _compare(found, expected, _FLOAT64, "by the reference")

    def gradients(self) -> float | None:
        return self._slopes("the gradient", self.call.loss, self.call.gradients)

    def backward(self) -> float | None:
        if self.reference is None or (backward := self._expected[1]) is None:
            return None
        with blamed_on("the reference's backward pass"):
            returned = backward(*(upstream(y, n).numpy() for n, y in enumerate(self._outputs)))
        gradients = {n: g for n, g in self._by_input(returned).items() if g is not None}
        if strangers := [name for name in gradients if name not in self.call.variables]:
            raise unknown("input of the backward pass", strangers[0], self.call.variables)
        expected = {f"the gradient by {name}": each for name, each in gradients.items()}
        found = self.precise.run(self.call.results)()
        for name in self.call.inputs:
            if name not in gradients and np.any(found.get(f"the gradient by {name}", 0)):
                raise TfrawError(
                    f"the backward pass gives no gradient by {name}, and the tape does"
                )
        return _compare(found, expected, _FLOAT64, "by the backward pass")

    def _by_input(self, returned: Any) -> dict[str, Any]:
        """A backward pass's gradients: in order, or by the reference's names for the inputs."""
        if isinstance(returned, Mapping):
            theirs = by_parameter(self.reference, *self.given[1:])
            ours = dict(zip(theirs, self.call.given, strict=False))
            return {ours.get(name, str(name)): each for name, each in returned.items()}
        several = returned if isinstance(returned, tuple | list) else [returned]
        for names in (self.call.inputs, self.call.tensors(), self.call.leaves, self.call.variables):
            if len(names) == len(several):
                return dict(zip(names, several, strict=True))
        raise TfrawError(
            f"the backward pass gives {len(several)} gradients; expected one for each of "
            f"{listed(self.call.inputs)}"
        )

    def second_gradients(self) -> float | None:
        call = self.call
        return self._slopes("the second gradient", call.gradient_loss, call.second_gradients)

    def float32(self) -> float | None:
        if self._narrow is self.call:
            return None
        for name, x in self._narrow.inputs.items():  # rounding the inputs is no fault of the op
            if name in self.precise.variables:
                self.precise.variables[name].assign(tf.cast(x, tf.float64))
        found, expected = self._eager, self.precise.run(self.call.results)()
        return _compare(found, expected, _FLOAT32, "in float64")

    def graph(self) -> float | None:
        expected = self._eager
        return _compare(traced(self._narrow.results)(), expected, _FLOAT32, "eagerly")

    def tuned(self) -> float | None:
        with tuned.using(tuned.choose()):  # eager code takes none
            return self.graph()

    def xla(self) -> float | None:
        expected, compiled = self._eager, traced(self._narrow.results, jit_compile=True)
        return _compare(compiled(), expected, _FLOAT32, "eagerly")

    def batch(self) -> float | None:
        """The first axis of the first array is the batch."""
        name, x = next(iter(self._narrow.tensors().items()), ("", np.zeros([])))
        if len(x.shape) < 2:
            return None
        expected = {n: y for n, y in self._eager.items() if "gradient" not in n}
        spec = tf.TensorSpec([None, *x.shape[1:]], x.dtype)
        with blamed_on(f"with {name}.shape[0] None (use tf.shape({name})[0], or -1), tracing it"):
            function = traced(lambda x: self._narrow.outputs({name: x}), input_signature=[spec])
            return _compare(named_outputs(function(x)), expected, _FLOAT32, "eagerly")

    @functools.cached_property
    def _outputs(self) -> list[Any]:
        with self.precise.unchanged():
            return self.precise.run(self.call.outputs)()

    @functools.cached_property
    def _expected(self) -> tuple[list[Any], Any]:
        """The reference's outputs, and its backward pass if it has one."""
        arrays = {name: x.numpy() for name, x in self.call.tensors().items()}
        arrays |= {n: v.numpy() for n, v in self.precise.variables.items() if n in self.call.leaves}
        inputs, keywords = self.call.arguments(arrays)
        with blamed_on("the reference"):
            returned = self.reference(*inputs, **keywords)
        has_backward = isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])
        output, backward = returned if has_backward else (returned, None)
        return tf.nest.flatten(output), backward

    @functools.cached_property
    def _narrow(self) -> Call:
        """The call as it would be trained: in float32, unless it has weights of another type."""
        weights = [v for name, v in self.call.variables.items() if name not in self.call.inputs]
        if any(variable.dtype != tf.float32 for variable in weights):
            return self.call
        call = Call(*self.given, tf.float32)
        call.find_variables(weights)
        return call

    @functools.cached_property
    def _eager(self) -> dict[str, tf.Tensor]:
        with self._narrow.unchanged():
            return self._narrow.results()

    def _slopes(self, what: str, loss: Any, gradients: Any) -> float | None:
        precise = self.precise
        if not (precise.variables and [y for y in self._outputs if is_floating("an output", y)]):
            return None
        for name, y in named_outputs(self._outputs).items():
            if len(bad := np.argwhere(~np.isfinite(np.asarray(y, float)))):
                raise TfrawError(
                    f"{name} is not finite at entry {bad[0].tolist()}, so it has no slope there. "
                    "Are the inputs within the function's domain?"
                )
        loss, gradients = precise.run(loss), precise.run(gradients)
        checked = against_finite_differences(loss, gradients, precise.variables, entries=0)
        if not (worst := max(checked, key=lambda each: each.error)).passed:
            raise TfrawError(
                f"{what} by {worst.name}, at entry {worst.entry}, is {worst.tape or 0:.7g} on the "
                f"tape, and {worst.finite_difference:.7g} by finite differences. "
                + (worst.cause or _NUDGED * (worst.error < 0.05 and len(checked) > 1))
            )
        return worst.error


def _compare(
    found: Mapping[str, Any], expected: Mapping[str, Any], tolerance: float, how: str
) -> float | None:
    """The largest error, as a share of its array's largest value."""
    arrays = {name: np.asarray(found[name], float) for name in found}
    # A gradient that cancels to nothing keeps the rounding errors of the larger numbers around it.
    floor = max([1e-4, *(0.01 * _largest(each) for each in arrays.values())])
    errors = []
    for name, wanted in expected.items():
        got, wanted = arrays[name], np.asarray(wanted, float)
        if got.shape != wanted.shape:
            raise TfrawError(f"{name} is not as it is {how}. {causes.from_numbers(got, wanted)}")
        with np.errstate(invalid="ignore"):
            gaps = np.where(got == wanted, 0, np.nan_to_num(np.abs(got - wanted), nan=np.inf))
        errors.append(float(gaps.max(initial=0)) / max(floor, _largest(wanted)))
        if errors[-1] > tolerance:
            entry = np.unravel_index(gaps.argmax(), gaps.shape)
            cause = (causes.of_gradient if "gradient" in name else causes.from_numbers)(got, wanted)
            raise TfrawError(
                f"{name}, at entry {list(map(int, entry))}, is {got[entry]:.7g}, and "
                f"{wanted[entry]:.7g} {how}. {cause or ''}"
            )
    return max(errors, default=None)


def _largest(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))
