"""Read a traced function as a list of ops, or run it again in float64.

A traced tensor's graph lists every operation, and each of tfraw's ops runs under a name scope of
its own. So no hooks are needed, and a module that calls `tf.nn` directly is read the same way.
"""

import contextlib
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.ops.catalogue import CATALOGUE

_OP_SCOPE = re.compile(rf"(?:^|/)({'|'.join([*CATALOGUE, 'scaling'])})(?:_\d+)?(?=/)")
_PASSES_THROUGH = ("Identity", "Cast", "StopGradient", "EnsureShape")

type Tensors = tf.Tensor | list[tf.Tensor]


@dataclass
class Node:
    """One call of a tfraw op, or one TensorFlow operation outside any."""

    name: str
    kind: str
    operations: list[tf.Operation] = field(default_factory=list)
    output: tf.Tensor | None = None  # the last one that the rest of the network reads, if any


@contextlib.contextmanager
def in_full_view() -> Iterator[None]:
    """Trace the definition: no tricks, and no ops hidden inside a nested `tf.function`."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)  # inside a trace, this inlines the nested functions
    try:
        with tuned.plain():
            yield
    finally:
        tf.config.run_functions_eagerly(before)


def variables_in(graph: tf.Graph, variables: Mapping[str, tf.Variable]) -> dict[str, str]:
    """The name of the variable behind each placeholder that stands for one."""
    names = {id(variable.handle): name for name, variable in variables.items()}
    return {
        inner.op.name: names[id(outer)] for outer, inner in graph.captures if id(outer) in names
    }


def leading_to(outputs: Tensors, effects: Sequence[tf.Operation] = ()) -> list[tf.Operation]:
    """The operations that `outputs` and `effects` need, in the order that the code made them."""
    ends = [*(tensor.op for tensor in tf.nest.flatten(outputs)), *effects]
    needed = {operation.name for operation in ends}
    operations = ends[0].graph.get_operations() if ends else []
    for operation in reversed(operations):
        if operation.name in needed:
            needed.update(tensor.op.name for tensor in operation.inputs)
    return [operation for operation in operations if operation.name in needed]


def side_effects(graph: tf.Graph) -> list[tf.Operation]:
    """The operations that run though nothing reads their result, such as a variable's update."""
    return [op for op in graph.control_outputs if op.type != "ReadVariableOp"]


def nodes(
    inputs: Tensors,
    outputs: Tensors,
    floats_only: bool = True,
    effects: Sequence[tf.Operation] = (),
) -> list[Node]:
    """The ops that carry `inputs` to `outputs` and to `effects`."""
    found: dict[str, Node] = {}
    owner: dict[str, Node | None] = {each.op.name: None for each in tf.nest.flatten(inputs)}
    for operation in leading_to(outputs, effects):
        sources = [tensor for tensor in operation.inputs if tensor.op.name in owner]
        if not sources:
            continue
        scope = _OP_SCOPE.search(operation.name)
        name = operation.name[: scope.end()] if scope else operation.name
        kind = scope[1] if scope else operation.type
        node = owner[operation.name] = found.setdefault(name, Node(name, kind))
        node.operations.append(operation)
        for tensor in sources:
            source = owner[tensor.op.name]
            if source and source is not node and (tensor.dtype.is_floating or not floats_only):
                source.output = tensor
    for output in tf.nest.flatten(outputs):
        if last := owner.get(output.op.name):
            last.output = output
    return [
        node
        for node in found.values()
        if (node.output is not None or node.operations[-1] in effects)
        and node.kind not in _PASSES_THROUGH
    ]


def float64_copies(variables: Iterable[tf.Variable]) -> dict[int, tf.Variable]:
    """A copy of each variable, by the `id` of the handle that a graph knows it by."""
    return {id(each.handle): tf.Variable(_widened(each.read_value())) for each in variables}


def in_float64(function: Any, copies: Mapping[int, tf.Variable]) -> Callable[[], Any]:
    """A concrete function of no arguments, with float64 for every float, on `float64_copies`."""
    definition = function.graph.as_graph_def()
    # Its loops, branches and calls are functions, which the runtime must learn under new names.
    inner_names = [each.signature.name for each in definition.library.function]
    _widen(definition, {name: f"{name}_{uuid.uuid4().hex}" for name in inner_names})
    tf.graph_util.import_graph_def(type(definition)(library=definition.library))

    @tf.function(autograph=False)
    def run() -> Any:
        captured = {
            inner.name: tf.identity(copies[id(x)].handle if id(x) in copies else _widened(x))
            for x, inner in function.graph.captures
        }
        names = [tensor.name for tensor in function.graph.outputs]
        found = iter(tf.graph_util.import_graph_def(definition, captured, names) or ())
        outputs = function.structured_outputs
        return tf.nest.map_structure(lambda y: None if y is None else next(found), outputs)

    return run


def _wide(dtype: tf.DType) -> tf.DType:
    return tf.float64 if dtype.is_floating else tf.complex128 if dtype.is_complex else dtype


def _widened(tensor: tf.Tensor) -> tf.Tensor:
    return tensor if _wide(tensor.dtype) == tensor.dtype else tf.cast(tensor, _wide(tensor.dtype))


def _widen(message: Any, renamed: Mapping[str, str]) -> None:
    """Widen each type and constant in a part of a GraphDef, and rename its functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        if (dtype := _wide(tf.as_dtype(message.dtype))) != message.dtype:
            values = tf.make_ndarray(message).astype(dtype.as_numpy_dtype)
            message.CopyFrom(tf.make_tensor_proto(values))
        return
    for entry, value in message.ListFields():
        if entry.name == "experimental_type":  # a hint that names the old types
            message.ClearField(entry.name)
        elif entry.name == "name" and value in renamed:
            message.name = renamed[value]
        elif entry.enum_type and entry.enum_type.name == "DataType":
            if isinstance(value, int):
                setattr(message, entry.name, _wide(tf.as_dtype(value)).as_datatype_enum)
            else:
                value[:] = [_wide(tf.as_dtype(each)).as_datatype_enum for each in value]
        elif entry.message_type:
            children = value.values() if isinstance(value, Mapping) else value
            for child in children if isinstance(children, Iterable) else [value]:
                if hasattr(child, "DESCRIPTOR"):  # a map may hold plain numbers or names
                    _widen(child, renamed)
