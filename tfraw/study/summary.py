"""A network or a function, op by op: shapes, variables, arithmetic, memory and receptive field."""

import html
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.inference.run import RunLike
from tfraw.study import folding
from tfraw.study.computation import Computation, is_function, of_function, refuse_inputs
from tfraw.study.graphs import costs, tracing
from tfraw.study.graphs.operations import part_of
from tfraw.study.loaded_model import load_model, traced
from tfraw.training.network import Network

HEADERS = ("op", "output", "variables", "parameters", "FLOPs", "bytes", "sees")
_STARTS = ("ReadVariableOp", "ResourceGather", "RandomUniform", "RandomStandardNormal")
_VIEWS = ("Reshape", "Squeeze", "ExpandDims")


@dataclass(frozen=True)
class Row:
    """One op. Shapes, FLOPs and bytes are for one example, or for one call of a function."""

    name: str
    op: str
    shape: list[int]
    variables: dict[str, list[int]]  # those that it is the first to read, with their shapes
    parameters: int
    flops: int
    activation_bytes: int
    receptive_field: list[int] | None  # in input pixels, while the output is still an image


@dataclass(frozen=True)
class Summary:
    model: str
    input_shape: list[int]
    rows: list[Row]
    parameters: int  # trainable
    other_weights: int  # such as moving statistics
    flops: int
    activation_bytes: int
    inputs: dict[str, list[int]]  # the shape of each; `input_shape` is that of the first
    per: str = "example"  # what the costs are for: an example, or a function's call

    def cells(self) -> list[tuple[str, ...]]:
        """The table under `HEADERS`, as text. Repeated blocks share one row."""
        rows = [
            (
                row.name,
                str(row.shape),
                note or "\n".join(f"{name} {shape}" for name, shape in row.variables.items()),
                *(
                    f"{count:,}" if count else ""
                    for count in (row.parameters, row.flops, row.activation_bytes)
                ),
                "x".join(map(str, row.receptive_field or ())),
            )
            for row, note in _folded(self.rows)
        ]
        totals = (f"{count:,}" for count in (self.parameters, self.flops, self.activation_bytes))
        return [
            *((name, str(shape), "", "", "", "", "") for name, shape in self.inputs.items()),
            *rows,
            ("total", "", "", *totals, ""),
        ]

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self.text)

    @property
    def text(self) -> str:
        table = [[cell.replace("\n", ", ") for cell in row] for row in (HEADERS, *self.cells())]
        return aligned(table, "<<<>>>>")

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            sides = ("left",) * 3 + ("right",) * 4
            texts = (html.escape(cell).replace("\n", "<br>") for cell in cells)
            pairs = zip(sides, texts, strict=True)
            tags = (f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in pairs)
            return f"<tr>{''.join(tags)}</tr>"

        body = "".join(line("td", cells) for cells in self.cells())
        return f"<table>{line('th', HEADERS)}{body}</table>"


def _folded(rows: list[Row]) -> Iterator[tuple[Row, str]]:
    """Each row to show, and what a row of folded blocks has in place of its variables."""
    folds = folding.folds((row.name, (row.op, row.shape, row.parameters)) for row in rows)
    for fold, group in itertools.groupby(rows, lambda row: folds.get(folding.block_of(row.name))):
        members = list(group)
        if fold is None:
            yield from ((row, "") for row in members)
        else:
            costs = ("parameters", "flops", "activation_bytes")
            sums: Any = {name: sum(getattr(row, name) for row in members) for name in costs}
            yield replace(members[-1], name=fold.name, **sums), str(fold)


def aligned(table: Sequence[Sequence[str]], sides: str) -> str:
    """Rows as lines of text. `sides` has < or > for each column, as a format does."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = (map("{:{}{}}".format, row, sides, widths, strict=True) for row in table)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def summary(
    run: RunLike | Callable[..., Any] | None = None, *inputs: Any, **settings: Any
) -> Summary:
    """Describe a function, `summary(f, x)`; a run; or what `train` would build from `settings`."""
    if is_function(run):
        return _summarize_function(of_function(run, inputs, settings))
    refuse_inputs(run, inputs)
    return summarize(load_model(run, settings).network)


def summarize(network: Network) -> Summary:
    with tracing.in_full_view():
        graph = traced(lambda x: network(x)).get_concrete_function(network.input_spec(1)).graph
    rows = _rows(graph, graph.inputs[:1], graph.outputs[:1], network.variables, is_network=True)
    inputs = {"input": list(network.preprocessing.shape)}
    return _totalled(network.settings.model, inputs, rows, network.variables.values())


def _summarize_function(computation: Computation) -> Summary:
    try:
        with tracing.in_full_view():
            graph = computation.concrete().graph
    except TfrawError:  # a nested `tf.function` that branches on a tensor has to stay a call
        graph = computation.concrete().graph
    inputs = dict(zip(computation.input_names, graph.inputs, strict=False))
    rows = _rows(graph, [*inputs.values()], graph.outputs, computation.variables, is_network=False)
    used = [
        computation.variables[name]
        for name in tracing.variables_in(graph, computation.variables).values()
    ]
    shapes = {name: tensor.shape.as_list() for name, tensor in inputs.items()}
    return replace(_totalled(computation.name, shapes, rows, used), per="call")


def _totalled(
    name: str,
    inputs: dict[str, list[int]],
    rows: list[Row],
    variables: Collection[tf.Variable],
) -> Summary:
    return Summary(
        name,
        next(iter(inputs.values()), []),
        rows,
        _count(variable for variable in variables if variable.trainable),
        _count(variable for variable in variables if not variable.trainable),
        sum(row.flops for row in rows),
        sum(row.activation_bytes for row in rows),
        inputs,
    )


def _rows(
    graph: tf.Graph,
    inputs: list[tf.Tensor],
    outputs: list[tf.Tensor],
    variables: Mapping[str, tf.Variable],
    is_network: bool,
) -> list[Row]:
    # What each operation carries: the variables that it only relays, or else its receptive field.
    relayed = {source: [name] for source, name in tracing.variables_in(graph, variables).items()}
    fields: dict[str, costs.Field] = {each.op.name: ((1, 1), (1, 1)) for each in inputs}
    effects = [] if is_network else tracing.side_effects(graph)
    needed = tracing.leading_to(outputs, effects)
    for operation in (op for op in needed if part_of(op.name) == "forward"):
        sources = [tensor.op.name for tensor in operation.inputs]
        if seen := [fields[name] for name in sources if name in fields]:
            fields[operation.name] = costs.widened(max(seen), operation)
        elif sources:
            relayed[operation.name] = [
                variable for name in sources for variable in relayed.get(name, ())
            ]

    # A function's cost is all but what it computes from constants alone. A gradient starts from
    # one, and an update may add one, yet they count.
    starts = list(inputs)
    for op in () if is_network else needed:
        if op.type in _STARTS:
            starts += op.outputs
        elif op in effects or part_of(op.name) == "gradient":
            starts += [tensor for tensor in op.inputs if tensor.dtype.is_floating]
    rows, unlisted = [], dict(variables)
    for node in tracing.nodes(starts, outputs, is_network, effects):
        read = {
            name
            for op in node.operations
            for tensor in op.inputs
            for name in relayed.get(tensor.op.name, ())
        }
        own = {name: unlisted.pop(name) for name in variables if name in read and name in unlisted}
        shape: list[int] = []  # an update has no output
        size, field = 0, None
        if (output := node.output) is not None:
            shape = output.shape.as_list() if output.shape.rank else []
            field = fields.get(output.op.name) if len(shape) == 4 else None
            if not all(op.type in _VIEWS for op in node.operations):
                size = (output.shape.num_elements() or 0) * output.dtype.size
        rows.append(
            Row(
                node.name,
                node.kind,
                shape[1:] if is_network and shape[:1] == [1] else shape,
                {name: variable.shape.as_list() for name, variable in own.items()},
                _count(variable for variable in own.values() if variable.trainable),
                sum(map(costs.flops, node.operations)),
                size,
                [seen for seen, _ in field] if field else None,
            )
        )
    return rows


def _count(variables: Iterable[tf.Variable]) -> int:
    return sum(math.prod(variable.shape) for variable in variables)
