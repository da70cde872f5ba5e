"""What the study tools trace: a network's pass or step, or any function."""

import contextlib
import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import tuned
from tfraw.custom_code import blamed_on
from tfraw.errors import TfrawError
from tfraw.layers import Sequential
from tfraw.layers.layer import named_variables
from tfraw.models import Stack
from tfraw.study.loaded_model import LoadedModel
from tfraw.training.experiments import restoring
from tfraw.training.runner import step_of, tricks_for


@dataclass(frozen=True)
class Computation:
    """A function of tensors, and tensors to call it with. Its first parameter is `inputs`."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[tf.Tensor, ...]
    input_names: list[str]
    variables: dict[str, tf.Variable]
    source: Callable[..., Any]  # the code that a reader knows it by
    is_network: bool

    def trace(self, jit_compile: bool | None = None) -> Any:
        """A new `tf.function` of it. A network applies AutoGraph itself, where it is needed."""
        return tf.function(self.function, autograph=not self.is_network, jit_compile=jit_compile)

    def concrete(self) -> Any:
        with self.explaining("tracing"):
            return self.trace().get_concrete_function(*self.arguments)

    def unchanged(self) -> contextlib.AbstractContextManager[None]:
        return restoring(self.variables.values())

    def explaining(self, doing: str) -> contextlib.AbstractContextManager[None]:
        """Turn a failure of a user's function into a message. A network does so itself."""
        given = (
            f"{name}: {tensor.dtype.name} {tensor.shape.as_list()}"
            for name, tensor in zip(self.input_names, self.arguments, strict=False)
        )
        call = f"{self.name}({', '.join(given)})"
        return contextlib.nullcontext() if self.is_network else blamed_on(f"{doing} {call}")


def of_network(loaded: LoadedModel, part: str, mode: str) -> Computation:
    """The forward pass or one training step, with the tricks of `mode`, and a batch for it."""
    network = loaded.network
    examples = network.preprocessing.dummy_split(network.settings.batch_size)
    step = step_of(network) if part == "step" else None

    def compute(inputs: tf.Tensor, targets: tf.Tensor) -> Any:
        with tuned.using(tricks_for(network.with_settings(mode=mode))):
            if step is None:
                return network(inputs)
            returned = step.take(network.batch(inputs, targets))
            return [tf.convert_to_tensor(returned[name]) for name in step.names]

    model = type(network.model)
    forward = Sequential.__call__ if model is Stack else model.__call__
    return Computation(
        network.settings.model,
        compute,
        tuple(map(tf.constant, examples)),
        ["inputs", "targets"],
        dict(network.variables),
        _undecorated(step.source if step else forward),
        is_network=True,
    )


def of_function(target: Any, given: tuple[Any, ...], settings: dict[str, Any]) -> Computation:
    """Arrays and tensors among `given` become inputs; all else is fixed, as in `tf.function`."""
    if settings:
        raise TfrawError(
            f"`{next(iter(settings))}` does not apply to a function; give its inputs by position, "
            "and bind its keywords with functools.partial"
        )
    named = by_parameter(target, given)
    method = _method(target)
    function = _undecorated(method)
    specs = getattr(method, "input_signature", None) or ()
    types = {key: getattr(spec, "dtype", None) for key, spec in zip(named, specs, strict=False)}
    leaves = tf.nest.flatten(given)
    tensors: dict[int, tf.Tensor] = {}  # by their place among the leaves
    names: list[str] = []
    labelled = [(key, *each) for key in named for each in named_leaves(key, named[key])]
    for place, (key, label, leaf) in enumerate(labelled):
        if isinstance(leaf, tf.TensorSpec):
            raise TfrawError(f"{key} is a TensorSpec; expected values, such as tf.zeros(shape)")
        if isinstance(leaf, np.ndarray | np.generic | tf.Tensor):
            names.append(label)
            try:
                tensors[place] = tf.convert_to_tensor(leaf, types.get(key))
            except (TypeError, ValueError) as error:
                raise TfrawError(f"{label} cannot be made a tensor: {error}") from None

    def compute(inputs: tf.Tensor, *others: tf.Tensor) -> Any:
        fed = dict(zip(tensors, (inputs, *others), strict=False))
        filled = [fed.get(place, leaf) for place, leaf in enumerate(leaves)]
        return function(*tf.nest.pack_sequence_as(given, filled))

    name, source = name_of(target), _source(target)
    arguments = tuple(tensors.values()) or (tf.constant(0),)  # `inputs` is there, even if unused
    computation = Computation(name, compute, arguments, names, {}, source, is_network=False)
    used = computation.concrete().variables  # first, since a module may make them when called
    computation.variables.update(variables_of(target, named, used))
    return computation


def is_function(target: Any) -> bool:
    """Whether a tool's first argument is code to trace, and not a run."""
    return callable(target) or isinstance(target, tf.Module)


def refuse_inputs(run: Any, inputs: tuple[Any, ...]) -> None:
    if inputs:
        raise TfrawError(
            f"inputs go after a function or a tf.Module, and the first argument is of type "
            f"{type(run).__name__}; a run takes none, and its settings go by keyword"
        )


def _undecorated(function: Any) -> Any:
    """The code inside a `tf.function`, which would otherwise be traced as a single call."""
    return getattr(function, "python_function", function)


def _method(target: Any) -> Any:
    return target.__call__ if hasattr(target.__call__, "python_function") else target


def _source(target: Any) -> Any:
    function = _undecorated(_method(target))
    source: Any = function.func if isinstance(function, functools.partial) else function
    return inspect.unwrap(_undecorated(source if inspect.isroutine(source) else source.__call__))


def name_of(target: Any) -> str:
    return getattr(target, "__name__", type(target).__name__)


def by_parameter(target: Any, given: Sequence[Any], keywords: Iterable[str] = ()) -> dict[str, Any]:
    """A function's inputs by name, once it is known to take them and the `keywords`."""
    name = name_of(target)
    if isinstance(target, type):
        raise TfrawError(f"{name} is a class; pass an instance and its inputs, or model={name}")
    if not callable(target):
        raise TfrawError(f"{name} has no __call__; pass the method to trace, and its inputs")
    function = _undecorated(_method(target))
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        signature.bind(*given, **dict.fromkeys(keywords))
        parameters = signature.parameters.values()
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    except ValueError:  # a built-in has no signature
        names = []
    except TypeError as error:
        raise TfrawError(f"{name} cannot take {len(given)} inputs: {error}") from None
    names += [f"input{place}" for place in range(len(names), len(given))]
    return dict(zip(names, given, strict=False))


def named_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """What `tf.nest.flatten` finds, each with the code that reaches it: `batch['pair'][0]`."""
    if not tf.nest.is_nested(value):
        yield name, value
        return
    items = value if isinstance(value, Mapping | Sequence) else tf.nest.flatten(value)
    for key in sorted(items) if isinstance(items, Mapping) else range(len(items)):
        yield from named_leaves(f"{name}[{key!r}]", items[key])


def variables_of(
    target: Any, arguments: dict[str, Any], used: Iterable[tf.Variable] = ()
) -> dict[str, tf.Variable]:
    """The variables within a function's reach, by the names that its code has for them."""
    scope = [*arguments.items(), ("", getattr(target, "__self__", target))]
    with contextlib.suppress(TypeError, ValueError):  # not Python code, or an empty cell
        closure = inspect.getclosurevars(_source(target))
        scope += [*closure.nonlocals.items(), *closure.globals.items()]
    candidates: list[tuple[str, tf.Variable]] = []
    for each in scope:
        with contextlib.suppress(TypeError, RecursionError):  # a container that is no nest
            candidates += [
                (f"{name}/{path}".strip("/"), variable)
                for name, value in named_leaves(*each)
                if isinstance(value, tf.Variable | tf.Module | tf.random.Generator)
                for path, variable in named_variables(value).items()
            ]
    candidates += [(variable.name.removesuffix(":0"), variable) for variable in used]
    found: dict[str, tf.Variable] = {}
    for name, variable in candidates:
        if all(variable is not other for other in found.values()):
            found[f"{name}_{len(found)}" if name in found else name] = variable
    return found
