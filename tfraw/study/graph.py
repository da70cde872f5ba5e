"""What `tf.function` makes of the forward pass or of the whole training step, stage by stage."""

import graphlib
import heapq
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfraw import ops, tuned
from tfraw.config.settings import STAGES
from tfraw.errors import TfrawError, unknown
from tfraw.inference.run import RunLike
from tfraw.layers import Sequential
from tfraw.models import Stack
from tfraw.outputs import new_file
from tfraw.study.graphs import drawing, protos
from tfraw.study.graphs.drawing import Operation
from tfraw.study.loaded_model import LoadedModel, load_model, traced
from tfraw.training.runner import optimizer_for
from tfraw.training.step import train_step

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


@dataclass(frozen=True)
class Graph:
    """`text` is the listing; the traced and optimized stages have `operations` too."""

    stage: str
    part: str
    text: str
    operations: list[Operation]
    tricks: list[str]  # that were taken, of `tuned.TRICKS`
    output: Path | None  # the file that was written

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self.text)


def graph(
    run: RunLike | None = None,
    stage: str = "traced",
    part: str = "forward",
    output: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Graph:
    """One stage of the `forward` pass or of the training `step`.

    The suffix of `output` chooses a file: .txt, a picture (.svg or .dot), or a GraphDef (.pb or
    .pbtxt), which Netron opens.
    """
    for name, value, known in (("stage", stage, STAGES), ("part", part, ("forward", "step"))):
        if value not in known:
            raise unknown(f"`{name}`", value, known)
    path = new_file(output) if output else None
    suffixes = (
        (".txt", ".svg", ".dot", ".pb", ".pbtxt") if stage in ("traced", "optimized") else (".txt",)
    )
    if path and path.suffix.lower() not in suffixes:
        raise TfrawError(
            f"`output` is {path}; the {stage} stage is written as {', '.join(suffixes)}"
        )
    loaded = load_model(run, settings)
    definition = None
    operations: list[Operation] = []
    tricks: list[str] = []
    if stage == "python":
        model = type(loaded.network.model)
        forward = Sequential.__call__ if model is Stack else model.__call__
        function = train_step if part == "step" else forward
        text = tf.autograph.to_code(getattr(function, "python_function", function))
    elif stage.endswith("hlo"):
        function, arguments = computation(loaded, part, "xla")
        compiled = traced(function, jit_compile=True)
        text = compiled.experimental_get_compiler_ir(*arguments)(stage=stage)
    else:
        compute, arguments = computation(loaded, part, "graph")
        function = traced(compute).get_concrete_function(*arguments)
        definition, operations = _operations(loaded, function, arguments, stage)
        tricks = tuned.taken_in(function.graph)
        text = f"{tuned.described(tricks)}\n{drawing.listing(operations)}"
    written = path and drawing.write(path, text, operations, definition)
    return Graph(stage, part, text, operations, tricks, written)


def computation(
    loaded: LoadedModel, part: str, mode: str
) -> tuple[Callable[..., Any], tuple[tf.Tensor, ...]]:
    """The forward pass or one training step, with the tricks of `mode`, and a batch for it."""
    network = loaded.network
    batch = network.preprocessing.made_up_split(network.settings.batch_size)
    optimizer = optimizer_for(network) if part == "step" else None

    def compute(inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        with tuned.using(tuned.choose(mode, network.settings.plain)):
            if optimizer is None:
                return network(inputs)
            key = ops.Key(network.settings.seed, optimizer.step.read_value())
            return train_step(network, optimizer, network.batch(inputs, targets), key).loss

    return compute, (tf.constant(batch.inputs), tf.constant(batch.targets))


def part_of(name: str) -> str:
    """Whether an operation belongs to the forward pass, the gradient or the update."""
    if re.match(r"update(_input)?/", name):
        return "update"
    return "gradient" if "gradient_tape/" in name else "forward"


def _operations(
    loaded: LoadedModel, function: Any, arguments: tuple[tf.Tensor, ...], stage: str
) -> tuple[Any, list[Operation]]:
    originals = {operation.name: operation for operation in function.graph.get_operations()}
    variable_of = {id(variable.handle): name for name, variable in loaded.network.variables.items()}
    sources = {
        inner.op.name: variable_of.get(id(outer), "optimizer")
        for outer, inner in function.graph.captures
    }
    sources.update({tensor.op.name: tensor.op.name for tensor in function.graph.inputs[:2]})
    if stage == "traced":
        definition = function.graph.as_graph_def(add_shapes=True)
    else:
        with loaded.unchanged():
            definition = protos.optimized_graph(lambda: function(*arguments))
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
            name = function.graph.inputs[node.attr["index"].i].op.name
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
    return definition, list(operations.values())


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
