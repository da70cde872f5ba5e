"""A graph's operations as a listing, a Graphviz image or a GraphDef file."""

import json
import re
import shutil
import subprocess
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfraw.errors import TfrawWarning
from tfraw.outputs import new_file
from tfraw.study import folding

_COLOURS = {"forward": "#dbeafe", "gradient": "#fde68a", "update": "#bbf7d0"}
_MOST_BOXES = 300  # a larger graph is drawn with a box for each name scope


@dataclass(frozen=True)
class Operation:
    name: str
    type: str
    part: str  # forward, gradient or update
    shape: list[int | None] | None
    inputs: list[str]  # variables, the batch, # for a constant, or operations: name, or name:output
    attributes: dict[str, str]  # those that change what it computes

    @property
    def options(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.attributes.items()]


def listing(operations: list[Operation]) -> str:
    """A line for each operation, which later ones refer to by number."""
    shown = _folded(operations)
    ordered = [each for part in _COLOURS for each in shown if each.part == part]
    number = {each.name: f"%{index}" for index, each in enumerate(ordered)}

    def call(each: Operation) -> str:
        sources = (source.partition(":") for source in each.inputs)
        inputs = [number.get(name, name) + colon + output for name, colon, output in sources]
        return f"{number[each.name]:>5} = {each.type}({', '.join([*inputs, *each.options])})"

    calls = list(map(call, ordered))
    width = min(64, max(map(len, calls), default=0))
    lines = []
    for index, (each, text) in enumerate(zip(ordered, calls, strict=True)):
        if index == 0 or each.part != ordered[index - 1].part:
            count = sum(other.part == each.part for other in operations)
            lines.append(f"{each.part}: {count:,} operations")
        shape = "" if each.shape is None else str(each.shape)
        lines.append(f"{text:<{width}}  {shape:<20}  {each.name}")
    return "\n".join(lines)


def write(path: Path, text: str, operations: list[Operation], definition: Any) -> Path:
    """Write the form that the suffix asks for, and return the path that was really written."""
    suffix = path.suffix.lower()
    if suffix == ".svg" and not shutil.which("dot"):
        path, suffix = new_file(path.with_suffix(".dot")), ".dot"
        warnings.warn(
            "Graphviz is not installed, so the image is left as DOT source",
            TfrawWarning,
            stacklevel=3,
        )
    if suffix == ".pb":
        content = definition.SerializeToString()
    elif suffix == ".svg":
        content = subprocess.check_output(["dot", "-Tsvg"], input=dot(operations).encode())
    elif suffix == ".dot":
        content = dot(operations).encode()
    else:
        content = (str(definition) if suffix == ".pbtxt" else text).encode()
    path.write_bytes(content)
    return path


def dot(operations: list[Operation]) -> str:
    operations, depth = _folded(operations), 4
    while len(operations) > _MOST_BOXES and depth > 0:
        operations, depth = _by_scope(operations, depth), depth - 1

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    lines = [
        "digraph {",
        "ranksep=0.3",
        'node [fontname="Helvetica" fontsize=11 shape=box style="filled,rounded"]',
        'edge [color="#94a3b8"]',
    ]
    for each in operations:
        shape = "" if each.shape is None else f" {each.shape}"
        name = each.name.removeprefix("gradient_tape/")
        label = quoted("\n".join([each.type + shape, *each.options, name]))
        lines.append(f'{quoted(each.name)} [label={label} fillcolor="{_COLOURS[each.part]}"]')
        for source, _, output in (source.partition(":") for source in dict.fromkeys(each.inputs)):
            if source[0] != "#":
                lines.append(f"{quoted(source)} -> {quoted(each.name)} [label={quoted(output)}]")
    return "\n".join([*lines, "}\n"])


def _folded(operations: list[Operation]) -> list[Operation]:
    """With one operation in place of the blocks that repeat another."""
    groups: dict[str, tuple[str, str]] = {}
    for part in _COLOURS:
        own = [each for each in operations if each.part == part]
        folds = folding.folds((each.name, (each.type, each.shape)) for each in own)
        for each in own:
            if fold := folds.get(folding.block_of(each.name)):
                groups[each.name] = f"{fold.name} ({part})", f"<{fold}>"
    merged = _merged(operations, groups)
    # A fold reads hundreds of variables and constants. Only its tensors are of interest.
    names, folded = {each.name for each in merged}, {name for name, _ in groups.values()}
    return [
        replace(
            each, inputs=[x for x in dict.fromkeys(each.inputs) if x.partition(":")[0] in names]
        )
        if each.name in folded
        else each
        for each in merged
    ]


def _by_scope(operations: list[Operation], depth: int) -> list[Operation]:
    """Operations whose names start with the same `depth` scopes, as one."""

    def scope(each: Operation) -> str:
        scopes = each.name.removeprefix("gradient_tape/").removesuffix(f" ({each.part})").split("/")
        return re.sub(r"_\d+$", "", "/".join(scopes[:depth])) + f" ({each.part})"

    scopes = {each.name: scope(each) for each in operations}
    sizes = Counter(scopes.values())
    kinds = {
        each.name: each.type if sizes[scopes[each.name]] == 1 else "..." for each in operations
    }
    return _merged(operations, {name: (scopes[name], kinds[name]) for name in scopes})


def _merged(operations: list[Operation], groups: dict[str, tuple[str, str]]) -> list[Operation]:
    """`groups` has the new name and type of each operation that joins others."""

    def renamed(source: str) -> str:
        return groups.get(source.partition(":")[0], [source])[0]

    merged: dict[str, Operation] = {}
    for each in operations:
        name, kind = groups.get(each.name, (each.name, each.type))
        earlier = merged.pop(name, None)  # a group stands where its last operation did
        inputs = [source for source in map(renamed, each.inputs) if source != name]
        merged[name] = replace(
            each,
            name=name,
            type=kind,
            attributes=each.attributes if kind == each.type else {},
            inputs=[*(earlier.inputs if earlier else ()), *inputs],
        )
    return list(merged.values())
