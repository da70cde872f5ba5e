"""A user's function at given inputs, in a form that can be differentiated, twice and in float64."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.custom_code import blamed_on
from tfraw.errors import TfrawError
from tfraw.study.checks.float64 import float64_copies, in_float64
from tfraw.study.computation import by_parameter, is_function, name_of, named_leaves, variables_of
from tfraw.study.loaded_model import traced
from tfraw.training.experiments import restoring

type Gradients = dict[str, tf.Tensor | None]


class Call:
    """Each array of floats among the inputs is held in a variable, of `dtype` if that is given.

    So the inputs and the function's own weights are treated alike: `variables` has both. A Python
    number is an option, and is passed as it is.
    """

    def __init__(
        self,
        function: Any,
        inputs: Sequence[Any],
        keywords: Mapping[str, Any],
        dtype: tf.DType | None,
    ) -> None:
        self.function, self.name, self.keywords = function, name_of(function), list(keywords)
        given = by_parameter(function, inputs, keywords) | dict(keywords)
        self.given = {n: np.array(x) if _is_list_of_floats(x) else x for n, x in given.items()}
        self.leaves = dict(leaf for each in self.given.items() for leaf in named_leaves(*each))
        self.inputs = {
            name: tf.Variable(tf.cast(np.asarray(x), dtype) if dtype else x)
            for name, x in self.leaves.items()
            if is_floating(name, x) and not (isinstance(x, tf.Variable) or type(x) is float)
        }
        self.variables = dict(self.inputs)
        self.state: dict[str, tf.Variable] = {}  # all that it can change, trainable or not

    def arguments(self, leaves: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """By position and by keyword, with these leaves in place of the given ones."""
        filled = [leaves.get(name, x) for name, x in self.leaves.items()]
        values = tf.nest.pack_sequence_as(list(self.given.values()), filled)
        count = len(values) - len(self.keywords)
        return values[:count], dict(zip(self.keywords, values[count:], strict=True))

    def tensors(self) -> dict[str, tf.Tensor]:
        arrays = {n: x for n, x in self.leaves.items() if isinstance(x, np.ndarray | tf.Tensor)}
        return {name: tf.convert_to_tensor(x) for name, x in (arrays | self.inputs).items()}

    def outputs(self, replaced: Mapping[str, tf.Tensor] | None = None) -> list[Any]:
        apply = _apply if tf.executing_eagerly() else tf.autograph.to_graph(_apply)
        returned = apply(self.function, *self.arguments({**self.tensors(), **(replaced or {})}))
        if returned is None:
            raise TfrawError(f"{self.name} returns nothing; expected a tensor, or several")
        outputs = tf.nest.flatten(returned)
        return [tf.convert_to_tensor(y) if isinstance(y, tf.Variable) else y for y in outputs]

    def loss(self) -> tf.Tensor:
        return weighted_sum(self.outputs())

    def gradients(self) -> Gradients:
        return gradients_of(self.loss, self.variables)

    def gradient_loss(self) -> tf.Tensor:
        """One number from the gradients, whose own gradients are therefore second ones."""
        return weighted_sum(self.gradients().values(), first=100)

    def second_gradients(self) -> Gradients:
        return gradients_of(self.gradient_loss, self.variables)

    def results(self) -> dict[str, tf.Tensor]:
        """The outputs, and the gradients that `upstream` gives, each by its name in a message."""
        with tf.GradientTape() as tape:
            tape.watch(self.variables)
            loss = weighted_sum(outputs := self.outputs())
        found = tape.gradient(loss, self.variables, unconnected_gradients="zero")
        gradients = {f"the gradient by {n}": tf.convert_to_tensor(g) for n, g in found.items()}
        return named_outputs(outputs) | gradients

    def find_variables(self, used: Sequence[tf.Variable]) -> None:
        """Beside the inputs, the trainable variables among those that it was seen to use."""
        arguments = self.leaves | self.inputs
        self.state = variables_of(self.function, arguments, used)
        wanted = {each.ref() for each in arguments.values() if isinstance(each, tf.Variable)}
        wanted |= {each.ref() for each in used if each.trainable}
        self.variables = {
            name: variable
            for name, variable in self.state.items()
            if variable.ref() in wanted and is_floating(name, variable) and tf.size(variable)
        }

    def unchanged(self) -> contextlib.AbstractContextManager[None]:
        return restoring(self.state.values())


class Float64:
    """A call in float64, where finite differences are sharp. Moving `variables` moves its results.

    Code that keeps its inputs' type simply runs. Any other is traced, and its graph is widened.
    """

    def __init__(self, function: Any, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        self._copies: dict[int, tf.Variable] = {}
        failures = []
        for dtype in (None, tf.float32, tf.float64):  # the inputs' type must suit the weights'
            self.call = Call(function, inputs, keywords, dtype)
            try:
                with blamed_on(f"tracing {self.call.name}"):
                    forward = traced(self.call.outputs).get_concrete_function()
                break
            except TfrawError as error:
                failures.append(error)
        else:
            self.call = Call(function, inputs, keywords, tf.float64)
            with blamed_on(f"{failures[0]}\nRunning it eagerly in float64"):
                _require_float64(self.call)
            self.variables = self.call.variables
            return
        self.call.find_variables(forward.variables)
        self.variables = self.call.variables
        if _may_narrow_its_variables(forward.graph):
            self._copies = float64_copies([*forward.variables, *self.call.state.values()])
            self.variables = {n: self._copies[id(v.handle)] for n, v in self.variables.items()}
            self.run = self._widened  # type: ignore[method-assign]

    def run[Result](self, method: Callable[[], Result]) -> Callable[[], Result]:
        """One of `call`'s methods, in float64."""
        return method

    def _widened(self, method: Callable[[], Any]) -> Callable[[], Any]:
        function = traced(method).get_concrete_function()
        self._copies |= float64_copies(
            v for v in function.variables if id(v.handle) not in self._copies
        )
        widened = in_float64(function, self._copies)

        def run() -> Any:
            with blamed_on("running its graph in float64, which some TensorFlow ops lack,"):
                return widened()

        return run

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        with self.call.unchanged(), restoring(self._copies.values()):
            yield


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """A check traces many times on purpose, and TensorFlow would warn of each."""
    level = (logger := tf.get_logger()).level
    logger.setLevel("ERROR")
    try:
        yield
    finally:
        logger.setLevel(level)


def _apply(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    return function(*arguments, **keywords)


def upstream(y: Any, number: int) -> tf.Tensor:
    """A stand-in for the loss's gradient by an output. All ones would hide a wrong softmax.

    It only looks random, since TensorFlow's random numbers differ under XLA.
    """
    if tf.executing_eagerly():
        return _cached_chirp(tuple(np.shape(y)), number)
    return _chirp(tf.shape(y), number)


def _chirp(shape: Any, number: int) -> tf.Tensor:
    places = tf.cast(1 + tf.range(tf.reduce_prod(tf.cast(shape, tf.int32))), tf.float64)
    return tf.reshape(tf.sin(places * (places + number)), shape)


_cached_chirp = functools.lru_cache(maxsize=16)(_chirp)


def weighted_sum(values: Iterable[Any], first: int = 0) -> tf.Tensor:
    terms = (
        tf.reduce_sum(tf.cast(y, tf.float64) * upstream(y, number))
        for number, y in enumerate(values, first)
        if is_floating("an output", y)
    )
    return sum(terms, tf.zeros([], tf.float64))


def gradients_of(loss: Callable[[], tf.Tensor], variables: Mapping[str, tf.Variable]) -> Gradients:
    with tf.GradientTape() as tape:
        tape.watch(list(variables.values()))
        value = loss()
    found = tape.gradient(value, dict(variables))
    return {name: None if g is None else tf.convert_to_tensor(g) for name, g in found.items()}


def named_outputs(outputs: Sequence[Any]) -> dict[str, Any]:
    if len(outputs) == 1:
        return {"the output": outputs[0]}
    return {f"output {number}": y for number, y in enumerate(outputs) if y is not None}


def is_floating(name: str, value: Any) -> bool:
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


def _is_list_of_floats(value: Any) -> bool:
    kinds = set(map(type, tf.nest.flatten(value)))
    is_list = type(value) in (list, tuple) and not any(isinstance(x, Mapping) for x in value)
    return is_list and kinds - {int} in ({float}, {np.float64})


def _may_narrow_its_variables(graph: tf.Graph) -> bool:
    """Whether they flow into a float of fewer than 64 bits, or into a graph that is hidden."""
    reached = {each.op.name for each in graph.inputs}
    for operation in graph.get_operations():
        if any(x.op.name in reached for x in operation.inputs):
            reached.add(operation.name)
            types = (y.dtype.real_dtype for y in operation.outputs)
            is_narrow = any(dtype.is_floating and dtype != tf.float64 for dtype in types)
            if is_narrow or operation.type.endswith(("Call", "While", "If", "Case")):
                return True
    return False


def _require_float64(call: Call) -> None:
    """Of code that cannot be traced, and so has no graph to widen."""
    with restoring(variables_of(call.function, call.leaves).values()), tf.GradientTape() as tape:
        outputs = call.outputs()
    call.find_variables(tape.watched_variables())
    for name, each in (call.variables | named_outputs(outputs)).items():
        if is_floating(name, each) and (dtype := tf.convert_to_tensor(each).dtype) != tf.float64:
            raise TypeError(f"{name} is {dtype.name}, which is too coarse to check")
