"""A network op by op: shapes, variables, arithmetic, memory and receptive field."""

import html
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.inference.run import RunLike
from tfraw.models import Stack
from tfraw.study.graphs import costs, tracing
from tfraw.study.loaded_model import load_model, traced
from tfraw.training.network import Network

HEADERS = ("op", "output", "variables", "parameters", "FLOPs", "bytes", "sees")


@dataclass(frozen=True)
class Row:
    """One op. Shapes, FLOPs and bytes are for one example."""

    name: str
    op: str
    shape: list[int]
    variables: dict[str, list[int]]  # those that it is the first to read, with their shapes
    parameters: int
    flops: int
    activation_bytes: int
    receptive_field: list[int] | None  # in input pixels, while the output is still a picture


@dataclass(frozen=True)
class Summary:
    model: str
    input_shape: list[int]
    rows: list[Row]
    parameters: int  # trainable
    other_weights: int  # such as moving statistics
    flops: int
    activation_bytes: int
    rewrites: list[str]  # of a stack's order, when it runs; the rows are as it is written

    def cells(self) -> list[tuple[str, ...]]:
        """The table under `HEADERS`, as text."""
        rows = [
            (
                row.name,
                str(row.shape),
                "\n".join(f"{name} {shape}" for name, shape in row.variables.items()),
                *(
                    f"{count:,}" if count else ""
                    for count in (row.parameters, row.flops, row.activation_bytes)
                ),
                "x".join(map(str, row.receptive_field or ())),
            )
            for row in self.rows
        ]
        totals = (f"{count:,}" for count in (self.parameters, self.flops, self.activation_bytes))
        return [
            ("input", str(self.input_shape), "", "", "", "", ""),
            *rows,
            ("total", "", "", *totals, ""),
        ]

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            sides = ("left",) * 3 + ("right",) * 4
            texts = (html.escape(cell).replace("\n", "<br>") for cell in cells)
            pairs = zip(sides, texts, strict=True)
            tags = (f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in pairs)
            return f"<tr>{''.join(tags)}</tr>"

        body = "".join(line("td", cells) for cells in self.cells())
        return f"<table>{line('th', HEADERS)}{body}</table>"


def summary(run: RunLike | None = None, **settings: Any) -> Summary:
    """Describe a run, or the network that `train` would build from `settings`."""
    return summarize(load_model(run, settings).network)


def summarize(network: Network) -> Summary:
    with tracing.in_full_view():
        graph = traced(lambda x: network(x)).get_concrete_function(network.input_spec(1)).graph
    inputs, output = graph.inputs[0], graph.outputs[0]
    name_of = {id(variable.handle): name for name, variable in network.variables.items()}
    # What each operation carries: the variables that it only relays, or else its receptive field.
    relayed = {
        inner.op.name: [name_of[id(outer)]]
        for outer, inner in graph.captures
        if id(outer) in name_of
    }
    fields: dict[str, costs.Field] = {inputs.op.name: ((1, 1), (1, 1))}
    for operation in tracing.leading_to(output):
        sources = [tensor.op.name for tensor in operation.inputs]
        if seen := [fields[name] for name in sources if name in fields]:
            fields[operation.name] = costs.widened(max(seen), operation)
        elif sources:
            relayed[operation.name] = [
                variable for name in sources for variable in relayed.get(name, ())
            ]

    rows, unlisted = [], dict(network.variables)
    for node in tracing.nodes(inputs, output):
        assert node.output is not None
        read = {
            name
            for op in node.operations
            for tensor in op.inputs
            for name in relayed.get(tensor.op.name, ())
        }
        own = {
            name: unlisted.pop(name)
            for name in network.variables
            if name in read and name in unlisted
        }
        shape = node.output.shape.as_list() if node.output.shape.rank else []
        is_view = all(op.type in ("Reshape", "Squeeze", "ExpandDims") for op in node.operations)
        rows.append(
            Row(
                node.name,
                node.kind,
                shape[1:] if shape[:1] == [1] else shape,
                {name: variable.shape.as_list() for name, variable in own.items()},
                _count(variable for variable in own.values() if variable.trainable),
                sum(map(costs.flops, node.operations)),
                0 if is_view else (node.output.shape.num_elements() or 0) * node.output.dtype.size,
                [seen for seen, _ in fields[node.output.op.name]] if len(shape) == 4 else None,
            )
        )
    model, tricks = network.model, tuned.choose(network.settings.mode, network.settings.plain)
    is_reordered = isinstance(model, Stack) and model.pool_first != model.names
    return Summary(
        network.settings.model,
        list(network.preprocessing.shape),
        rows,
        network.parameters,
        _count(network.variables.values()) - network.parameters,
        sum(row.flops for row in rows),
        sum(row.activation_bytes for row in rows),
        ["pool_first"] * (is_reordered and "pool_first" in tricks),
    )


def _count(variables: Iterable[tf.Variable]) -> int:
    return sum(math.prod(variable.shape) for variable in variables)
