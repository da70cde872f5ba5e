"""What the graph optimizer did, found by comparing the traced graph with the optimized one."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfraw.study.graphs.drawing import Operation

KINDS = {
    "pruned": "no output or side effect needs them",
    "folded": "computed once, ahead of time",
    "fused": "several operations in one kernel",
    "inlined": "a call or a branch, replaced by what is inside it",
    "rewritten": "merged with a duplicate, simplified or replaced",
    "added": "only in the optimized graph",
}
_CALLS = ("PartitionedCall", "If", "While", "Case")  # also with Stateful or Stateless in front


@dataclass(frozen=True)
class Change:
    kind: str  # of `KINDS`
    names: list[str]
    before: list[str]  # the types of the traced operations
    after: str | None  # the type of the operation that now has the last of the names


def between(
    graph: tf.Graph, traced: list[Operation], optimized: list[Operation], definition: Any
) -> list[Change]:
    """The optimizer keeps no log, but an operation that it leaves alone keeps its name."""
    before, after = ({each.name: each for each in stage} for stage in (traced, optimized))
    needed, constant = _needed(graph), _constant(graph, definition)
    gone = {name for name in before if name not in after}
    replaced = (gone & needed) - constant
    fused = [_fusion(each, before, replaced) for each in optimized if " + " in each.type]
    in_a_fusion = {name for change in fused for name in change.names}
    changes = []
    for name, each in (before | after).items():
        old, new = (
            before[name].type if name in before else None,
            None if name in gone else each.type,
        )
        if name in in_a_fusion or old == new:
            continue
        if old is None:
            kind = "added"
        elif name in gone and name not in needed:
            kind = "pruned"
        elif name in gone and name in constant:
            kind = "folded"
        else:
            kind = "inlined" if name in gone and old.endswith(_CALLS) else "rewritten"
        changes.append(Change(kind, [name], [old] if old else [], new))
    return sorted([*fused, *changes], key=lambda change: list(KINDS).index(change.kind))


def listing(changes: list[Change], traced: int, optimized: int) -> str:
    def types(change: Change) -> str:
        return " -> ".join(filter(None, (", ".join(change.before), change.after)))

    width = max((len(types(change)) for change in changes), default=0)
    lines = [f"operations: {traced:,} traced, {optimized:,} optimized"]
    for kind, meaning in KINDS.items():
        if found := [change for change in changes if change.kind == kind]:
            lines.append(f"{kind}: {len(found):,} ({meaning})")
            lines += [f"  {types(each):<{width}}  {each.names[-1]}" for each in found]
    return "\n".join(lines)


def _needed(graph: tf.Graph) -> set[str]:
    """The operations that an output or a side effect depends on."""
    needed = {op.name for op in (*(each.op for each in graph.outputs), *graph.control_outputs)}
    for op in reversed(graph.get_operations()):
        if op.name in needed:
            needed.update(each.name for each in (*(x.op for x in op.inputs), *op.control_inputs))
    return needed


def _constant(graph: tf.Graph, optimized: Any) -> set[str]:
    """The operations whose values are known before the graph runs."""
    constant = {node.name for node in optimized.node if node.op == "Const"}
    for op in graph.get_operations():
        if op.type in ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"):
            is_known = all(tensor.shape.is_fully_defined() for tensor in op.inputs)
        else:
            is_known = all(tensor.op.name in constant for tensor in op.inputs)
        if is_known and op.type != "Placeholder" and not op.op_def.is_stateful:
            constant.add(op.name)
    return constant


def _fusion(kernel: Operation, traced: dict[str, Operation], replaced: set[str]) -> Change:
    """A fused kernel has the name of its last operation, and the others lead up to that."""
    chain = [traced[kernel.name]] if kernel.name in traced else []
    for _ in range(kernel.type.count(" + ") if chain else 0):
        chain[:0] = [traced[name] for name in chain[0].inputs if name in replaced][:1]
    names = [each.name for each in chain] or [kernel.name]
    return Change("fused", names, [each.type for each in chain], kernel.type)
