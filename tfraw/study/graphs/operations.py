"""Read a GraphDef as a list of the operations that compute something."""

import graphlib
import heapq
import re
from typing import Any

import tensorflow as tf

from tfraw.study.graphs.drawing import Operation

# Bookkeeping that computes nothing. The listing looks through it; the GraphDef keeps it.
_SILENT = (
    *("Const", "NoOp", "Identity", "IdentityN"),
    *("ReadVariableOp", "Placeholder", "_Arg", "_Retval"),
)
_HINT = re.compile(
    r"_.*|N|grad_[abxy]|use_.*|filter_format|is_.*_const|num_.*args|config.*|parallel_iterations"
)
# The optimizer may move these past a pool, which changes their shapes and not their names.
_MOVABLE = ("Relu", "Sigmoid", "Tanh")


def part_of(name: str) -> str:
    """Whether an operation belongs to the forward pass, the gradient or the update."""
    if re.match(r"update(_input)?/", name):
        return "update"
    return "gradient" if "gradient_tape/" in name else "forward"


def operations_of(definition: Any, graph: tf.Graph, sources: dict[str, str]) -> list[Operation]:
    """Read a GraphDef of the traced `graph`. `sources` names the graph's placeholders."""
    originals = {operation.name: operation for operation in graph.get_operations()}
    by_name = {node.name: node for node in definition.node}

    def producer(reference: str) -> str:
        name, _, index = reference.partition(":")
        node = by_name[name]
        if node.op not in _SILENT:
            return reference.removesuffix(":0")
        if node.op == "Const":
            value = tf.make_ndarray(node.attr["value"].tensor)
            if value.dtype.kind == "i" and value.size <= 8:  # axes, shapes and the like
                return f"#{value.tolist()}".replace(" ", "")
            return f"#{value.item():g}" if value.size == 1 and value.dtype.kind == "f" else "#"
        if node.op == "_Arg":  # the optimizer renames the inputs, and keeps their order
            name = graph.inputs[node.attr["index"].i].op.name
        data = [each for each in node.input if each[0] != "^"]
        return producer(data[int(index or 0)]) if data else sources.get(name, "")

    # The tape's own sums and seeds have no scope, but they were made between these two.
    order = list(originals)
    gradient = [index for index, name in enumerate(order) if part_of(name) == "gradient"] or [0, 0]
    unscoped = {name for name in order[gradient[0] : gradient[-1]] if "/" not in name}
    operations: dict[str, Operation] = {}
    for node in _in_order(by_name):
        if node.op in _SILENT:
            continue
        inputs = [name for each in node.input if each[0] != "^" and (name := producer(each))]
        outputs = originals[node.name].outputs if node.name in originals else ()
        shape = (
            outputs[0].shape.as_list() if outputs and outputs[0].shape.rank is not None else None
        )
        if node.op in _MOVABLE and inputs and inputs[0] in operations:
            shape = operations[inputs[0]].shape
        fused = node.attr["fused_ops"].list.s if "fused_ops" in node.attr else []
        kind = " + ".join([node.op, *(name.decode() for name in fused)])
        belongs_to = "gradient" if node.name in unscoped else part_of(node.name)
        operations[node.name] = Operation(
            node.name, kind, belongs_to, shape, inputs, _attributes(node)
        )
    return list(operations.values())


def _attributes(node: Any) -> dict[str, str]:
    """All of a node's attributes but for its types, the runtime's hints, and those that are off."""
    found = {}
    for name, attribute in sorted(node.attr.items()):
        kind = attribute.WhichOneof("value")
        if kind in ("b", "i", "f", "s", "list") and not _HINT.fullmatch(name):
            value: Any = list(attribute.list.i) if kind == "list" else getattr(attribute, kind)
            if value not in (0, [], b"", b"NHWC", [1, 1, 1, 1]) or name == "axis":
                text = value.decode() if kind == "s" else f"{value:g}" if kind == "f" else value
                found[name] = str(text).replace(" ", "")
    if "fused_ops" in node.attr and b"LeakyRelu" not in node.attr["fused_ops"].list.s:
        found.pop("leakyrelu_alpha", None)
    if node.op == "Cast":
        found["to"] = tf.as_dtype(node.attr["DstT"].type).name
    return found


def _in_order(by_name: dict[str, Any]) -> list[Any]:
    """Each node after its inputs. The back edge of a loop is left out."""
    inputs = {
        name: []
        if node.op == "NextIteration"
        else [each.lstrip("^").partition(":")[0] for each in node.input]
        for name, node in by_name.items()
    }
    place = {name: index for index, name in enumerate(by_name)}
    sorter = graphlib.TopologicalSorter(inputs)
    sorter.prepare()
    ready: list[tuple[int, str]] = []
    ordered = []
    while sorter.is_active():  # of those that are ready, the one that the code made first
        for name in sorter.get_ready():
            heapq.heappush(ready, (place[name], name))
        _, name = heapq.heappop(ready)
        ordered.append(by_name[name])
        sorter.done(name)
    return ordered
