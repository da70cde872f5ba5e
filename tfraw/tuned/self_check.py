"""Check a faster form against the op's definition as it stands, which someone may have edited."""

import inspect
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

type Function = Callable[..., Any]
# From a function that draws a tensor of a shape, and the arguments of a real call, to small
# arguments with the same options.
type Example = Callable[..., tuple[Any, ...]]

_SCALES = (0.01, 1.0, 100.0)  # an epsilon shows on small numbers, and a clip on large ones
_TOLERANCE = {tf.float32: 1e-4, tf.float64: 1e-8}  # of the largest value


class Differs(Exception):
    """The form cannot stand in for the definition."""


def require_same_parameters(definition: Function, form: Function) -> None:
    """A form takes the definition, and then either all of its parameters or `*options`."""
    try:
        inspect.signature(form).bind(definition, *inspect.signature(definition).parameters)
    except TypeError:
        raise Differs("its parameters have changed") from None


def compiled(function: Function, *tensors: Any) -> Any:
    """Call a definition through XLA, if XLA has all of its ops."""
    traced = tf.function(function, jit_compile=True, autograph=False)
    _require_no_side_effects(traced.get_concrete_function(*tensors).graph)
    try:
        with tf.init_scope():  # step out of the graph that is being traced
            zeros = tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), tensors)
            traced.experimental_get_compiler_ir(*zeros)(stage="hlo_no_metadata")
    except (tf.errors.OpError, ValueError) as error:
        raise Differs("XLA cannot compile it") from error
    return traced(*tensors)


def _require_no_side_effects(graph: tf.Graph) -> None:
    """A restated op would leave out a `tf.print` or an assertion, and XLA cannot compile one."""
    for operation in graph.get_operations():
        if operation.op_def.is_stateful and not re.search("Variable|Resource", operation.type):
            raise Differs(f"it has a side effect, {operation.type}")


def require_agreement(
    definition: Function, form: Function, example: Example, arguments: tuple[Any, ...]
) -> None:
    """The values and gradients are the same, on small random inputs of three sizes."""
    # A new thread is outside the graph being traced, its tapes and its tricks. `tf.init_scope`
    # would not do, since no tape records in it.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(_compare, definition, form, example, arguments).result()


def _compare(definition: Function, form: Function, example: Example, arguments: Any) -> None:
    random = np.random.default_rng(0)
    for scale in _SCALES:

        def draw(*shape: int, scale: float = scale) -> tf.Tensor:
            return tf.constant(random.normal(0, scale, shape))

        small = example(draw, *arguments)
        try:
            with tf.device("CPU"):  # a GPU's float32 products are too coarse to judge by
                expected, found = (_values_and_gradients(f, small) for f in (definition, form))
            agrees = all(map(_is_close, found, expected, strict=True))
        except Exception as error:  # an edit can break the form in any way
            raise Differs(f"trying it raised {type(error).__name__}") from error
        if not agrees:
            raise Differs("it now gives other values or gradients than the faster form")
    traced = tf.function(lambda: definition(*small), autograph=False)
    _require_no_side_effects(traced.get_concrete_function().graph)


def _values_and_gradients(function: Function, arguments: tuple[Any, ...]) -> list[tf.Tensor]:
    inputs = [x for x in tf.nest.flatten(arguments) if tf.is_tensor(x) and x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = tf.nest.flatten(function(*arguments))
    random = np.random.default_rng(1)
    upstream = [tf.constant(random.normal(size=tuple(y.shape)), y.dtype) for y in outputs]
    return outputs + tape.gradient(outputs, inputs, upstream, unconnected_gradients="zero")


def _is_close(found: tf.Tensor, expected: tf.Tensor) -> bool:
    allowed = _TOLERANCE[expected.dtype] * np.abs(expected).max() + 1e-12
    return found.shape == expected.shape and np.allclose(found, expected, rtol=0, atol=allowed)
