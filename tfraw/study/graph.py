"""What `tf.function` makes of a forward pass, a training step or any function, stage by stage."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.config.settings import STAGES
from tfraw.errors import TfrawError, unknown
from tfraw.inference.run import RunLike
from tfraw.outputs import new_file
from tfraw.study.computation import Computation, is_function, of_function, of_network, refuse_inputs
from tfraw.study.graphs import changes, drawing, protos, tracing
from tfraw.study.graphs.changes import Change
from tfraw.study.graphs.drawing import Operation
from tfraw.study.graphs.operations import operations_of
from tfraw.study.loaded_model import load_model

_GRAPH_STAGES = ("traced", "optimized")


@dataclass(frozen=True)
class Graph:
    """`text` is the listing; the traced and optimized stages have `operations` too."""

    stage: str
    part: str
    text: str
    operations: list[Operation]
    tricks: list[str]  # that were taken, of `tuned.TRICKS`
    output: Path | None  # the file that was written
    changes: list[Change]  # from traced to optimized, with `diff`

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self.text)


def graph(
    run: RunLike | Callable[..., Any] | None = None,
    *inputs: Any,
    stage: str = "traced",
    part: str = "forward",
    output: str | os.PathLike[str] | None = None,
    diff: bool = False,
    **settings: Any,
) -> Graph:
    """One stage of a function, `graph(f, x, w)`, or of a network's `forward` pass or `step`.

    With `diff`, it is what changed between the traced and the optimized stage.

    The suffix of `output` chooses a file: .txt, an image (.svg or .dot), or a GraphDef (.pb or
    .pbtxt), which Netron opens.
    """
    if not is_function(run):  # after a run, these three may come by position
        if len(inputs) > 3 or not all(isinstance(x, str | os.PathLike | None) for x in inputs):
            refuse_inputs(run, inputs)
        by_keyword: tuple[Any, ...] = (stage, part, output)
        stage, part, output = inputs + by_keyword[len(inputs) :]
    path = _checked(stage, part, output, diff)
    if is_function(run):
        computation = of_function(run, inputs, settings if part == "forward" else {"part": part})
    else:
        mode = "xla" if stage.endswith("hlo") else "graph"
        computation = of_network(load_model(run, settings), part, mode)

    definition = None
    operations: list[Operation] = []
    tricks: list[str] = []
    changed: list[Change] = []
    if stage == "python":
        with computation.explaining("reading the source of"):
            text = tf.autograph.to_code(computation.source)
    elif stage.endswith("hlo"):
        with computation.explaining("compiling"):
            compiled = computation.trace(jit_compile=True)
            text = compiled.experimental_get_compiler_ir(*computation.arguments)(stage=stage)
    else:
        stage, function = "optimized" if diff else stage, computation.concrete()
        definition, operations = _stage(computation, function, stage)
        text, tricks = drawing.listing(operations), tuned.taken_in(function.graph)
        if diff:
            _, traced = _stage(computation, function, "traced")
            changed = changes.between(function.graph, traced, operations, definition)
            text = changes.listing(changed, len(traced), len(operations))
        if computation.is_network:
            text = f"{tuned.described(tricks)}\n{text}"
    written = path and drawing.write(path, text, operations, definition)
    return Graph(stage, part, text, operations, tricks, written, changed)


def _checked(
    stage: str, part: str, output: str | os.PathLike[str] | None, diff: bool
) -> Path | None:
    """The file to write, once the choices are known to suit each other."""
    for name, value, known in (("stage", stage, STAGES), ("part", part, ("forward", "step"))):
        if value not in known:
            raise unknown(f"`{name}`", str(value), known)
    if diff and stage not in _GRAPH_STAGES:
        raise TfrawError(f"`diff` compares the traced and optimized stages; drop `stage={stage}`")
    path = new_file(output) if output else None
    is_graph = stage in _GRAPH_STAGES and not diff
    suffixes = (".txt", ".svg", ".dot", ".pb", ".pbtxt") if is_graph else (".txt",)
    if path and path.suffix.lower() not in suffixes:
        what = "difference" if diff else f"{stage} stage"
        raise TfrawError(f"`output` is {path}; the {what} is written as {', '.join(suffixes)}")
    return path


def _stage(computation: Computation, function: Any, stage: str) -> tuple[Any, list[Operation]]:
    """The GraphDef of a concrete function, traced or optimized, and its operations."""
    if stage == "traced":
        definition = function.graph.as_graph_def(add_shapes=True)
    else:
        with computation.unchanged(), computation.explaining("running"):
            definition = protos.optimized_graph(lambda: function(*computation.arguments))
    placeholders = [tensor.op.name for tensor in function.graph.inputs]
    sources = dict.fromkeys(placeholders, "optimizer" if computation.is_network else "captured")
    sources.update(zip(placeholders, computation.input_names, strict=False))
    sources.update(tracing.variables_in(function.graph, computation.variables))
    return definition, operations_of(definition, function.graph, sources)
