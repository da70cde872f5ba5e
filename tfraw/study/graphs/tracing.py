"""Read a traced function as a list of ops.

A traced tensor's graph lists every operation, and each of tfraw's ops runs under a name scope of
its own. So no hooks are needed, and a module that calls `tf.nn` directly is read the same way.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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
