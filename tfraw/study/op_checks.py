"""Check an op against its NumPy reference.

Each takes a catalogue entry and the op's arguments by name, with float64 arrays for inputs, and
raises `AssertionError` with the difference that it found.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import tuned
from tfraw.ops.catalogue import Entry

Arguments = Mapping[str, Any]
Outputs = list[np.ndarray]
Gradients = dict[str, np.ndarray]

MODES = ("graph", "tuned", "xla")
# Not smaller, because TensorFlow keeps an op's attributes, such as a slope, in float32.
_TOLERANCE: dict[type, float] = {np.float64: 1e-6, np.float32: 2e-4}


def check_values(entry: Entry, arguments: Arguments, dtype: type = np.float64) -> None:
    """The op's outputs have the reference's shapes and values."""
    outputs, _ = run(entry, arguments, dtype=dtype, gradients=False)
    expected, _ = run_reference(entry, arguments)
    _compare_outputs(entry, outputs, expected, dtype, "against NumPy")


def check_backward(entry: Entry, arguments: Arguments, dtype: type = np.float64) -> None:
    """The tape's gradients are those of the hand-derived backward pass."""
    _, gradients = run(entry, arguments, dtype=dtype)
    _, expected = run_reference(entry, arguments)
    compare_gradients(gradients, expected, dtype, "the tape against the backward pass")


def check_finite_differences(entry: Entry, arguments: Arguments, step: float = 1e-6) -> None:
    """The tape's gradients predict how the op's own output moves along a random direction."""
    outputs, gradients = run(entry, arguments)
    upstream = upstream_for(entry, outputs)
    for name, gradient in gradients.items():
        direction = np.random.default_rng(1).normal(size=gradient.shape)
        ends = []
        for sign in (1, -1):
            moved = {**arguments, name: arguments[name] + sign * step * direction}
            ys, _ = run(entry, moved, gradients=False)
            ends.append(sum(np.sum(y * dy) for y, dy in zip(ys, upstream, strict=False)))
        slope = (ends[0] - ends[1]) / (2 * step)
        _compare(
            np.sum(gradient * direction),
            slope,
            1e-5,
            f"the tape against finite differences, along {name}",
        )


def check_modes(entry: Entry, arguments: Arguments) -> None:
    """In float32, the graph, the tuned graph and XLA all give the eager values and gradients."""
    expected, expected_gradients = run(entry, arguments, dtype=np.float32)
    for mode in MODES:
        outputs, gradients = run(entry, arguments, mode, np.float32)
        _compare_outputs(entry, outputs, expected, np.float32, f"{mode} against eager")
        compare_gradients(gradients, expected_gradients, np.float32, f"{mode} against eager")


def run(
    entry: Entry,
    arguments: Arguments,
    mode: str = "eager",
    dtype: type = np.float64,
    gradients: bool = True,
) -> tuple[Outputs, Gradients]:
    """The op's outputs, and the tape's gradient by each input, given `upstream_for` them."""
    inputs = {
        name: tf.constant(value.astype(dtype) if value.dtype.kind == "f" else value)
        for name, value in arguments.items()
        if isinstance(value, np.ndarray)
    }

    def forward_and_backward(inputs: dict[str, tf.Tensor]) -> Any:
        watched = {name: inputs[name] for name in entry.differentiable if name in inputs}
        with tf.GradientTape() as tape:
            tape.watch(watched)
            outputs = tf.nest.flatten(entry.function(**{**arguments, **inputs}))
        if not (gradients and watched):
            return outputs, {}
        ys = outputs[: len(entry.outputs)]
        dys = [tf.constant(dy, y.dtype) for y, dy in zip(ys, upstream_for(entry, ys), strict=True)]
        found = tape.gradient(ys, watched, dys, unconnected_gradients="zero")
        return outputs, {name: tf.convert_to_tensor(value) for name, value in found.items()}

    function: Callable[..., Any] = forward_and_backward
    if mode != "eager":
        function = tf.function(function, jit_compile="xla" in mode, autograph=False)
    # On the CPU, since a GPU's float32 products keep only 10 bits.
    with tf.device("CPU"), tuned.using(tuned.choose(plain=mode != "tuned")):
        return tf.nest.map_structure(np.asarray, function(inputs))


def run_reference(entry: Entry, arguments: Arguments) -> tuple[Outputs, Gradients]:
    """The same from the NumPy reference."""
    output, backward = entry.run_reference(arguments)
    outputs = [np.asarray(each) for each in (output if isinstance(output, tuple) else [output])]
    return outputs, backward(*upstream_for(entry, outputs))


def upstream_for(entry: Entry, outputs: list[Any]) -> Outputs:
    """A stand-in for the loss's gradient by each output. It is random: all ones hides mistakes."""
    random = np.random.default_rng(0)
    return [random.normal(size=tuple(y.shape)) for y in outputs[: len(entry.outputs)]]


def _compare_outputs(
    entry: Entry, found: Outputs, expected: Outputs, dtype: type, what: str
) -> None:
    names = (*entry.outputs, *entry.statistics)
    if len(found) != len(names):
        raise AssertionError(f"{entry.name} gave {len(found)} outputs; expected {', '.join(names)}")
    for name, *pair in zip(names, found, expected, strict=True):
        _compare(pair[0], pair[1], _TOLERANCE[dtype], f"{name}, {what}")


def compare_gradients(found: Gradients, expected: Gradients, dtype: type, what: str) -> None:
    """Two sets of gradients have the same names, shapes and values."""
    if found.keys() != expected.keys():
        raise AssertionError(f"{what}: gradients of {sorted(found)} and of {sorted(expected)}")
    for name in expected:
        _compare(found[name], expected[name], _TOLERANCE[dtype], f"gradient of {name}, {what}")


def _compare(found: Any, expected: Any, tolerance: float, what: str) -> None:
    if np.shape(found) != np.shape(expected):
        raise AssertionError(f"{what}: shape {np.shape(found)}, expected {np.shape(expected)}")
    size = max(1.0, np.max(np.abs(expected), initial=0))
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=tolerance * size, equal_nan=False, err_msg=what
    )
