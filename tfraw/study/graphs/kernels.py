"""From the profiler's events to kernels, each with its time and the op that it came from."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfraw.study.graphs import costs, protos
from tfraw.study.graphs.operations import part_of

_TENSORFLOW_SCOPES = ("cond", "Arithmetic", "Constant", "Read")
_TENSORFLOW_KERNEL = re.compile(r"([^\s:]+):(_?[A-Z]\w*)")


@dataclass(frozen=True)
class Kernel:
    """`ms` is its share of the clock in a step: two kernels that run at once get half each."""

    name: str
    type: str
    layer: str
    part: str  # forward, gradient or update
    ms: float
    share: float
    gflops: float | None  # for matrix products and convolutions


def _is_kernel(event: protos.Event) -> bool:
    is_input = "tf_data" in event.thread or "Iterator" in event.name
    is_named_as_one = event.xla_module or _TENSORFLOW_KERNEL.fullmatch(event.name)
    return bool(is_named_as_one) and event.end > event.start and not is_input


def shares_of_the_clock(events: list[protos.Event]) -> dict[tuple[str, str | None], float]:
    """Deal out each moment equally to the threads' innermost kernels."""
    edges = []  # at one moment, ends come before starts, and an outer start before an inner one
    for event in filter(_is_kernel, events):
        edges += [(event.start, 1, -event.end, event), (event.end, 0, 0.0, event)]
    running: dict[str, list[protos.Event]] = defaultdict(list)
    shares: dict[tuple[str, str | None], float] = defaultdict(float)
    before = 0.0
    for moment, starts, _, event in sorted(edges, key=lambda edge: edge[:3]):
        innermost = [stack[-1] for stack in running.values() if stack]
        for each in innermost:
            shares[each.name, each.xla_module] += (moment - before) / len(innermost)
        before = moment
        (running[event.thread].append if starts else running[event.thread].remove)(event)
    return shares


def kernels_of(
    graph: tf.Graph,
    origin_of: Callable[[str, str], str],
    events: list[protos.Event],
    steps: int,
    step_ms: float,
) -> list[Kernel]:
    """Find the op, and so the layer and the arithmetic, behind each kernel timed in `steps`."""
    operations = {op.name: op for op in graph.get_operations()}
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for (event, module), ms in shares_of_the_clock(events).items():
        if module:
            name, kind = origin_of(event, module), f"XLA {event.split('.')[0]}"
        else:
            name, kind = event.rsplit(":", 1)
        name = re.sub(r"(?<![^/])(while|body|then|else|_\d+)/", "", name)
        product = _product_of(operations.get(name), kind)
        totals[product.name if product else name, kind] += ms / steps

    kernels, place = [], {name: index for index, name in enumerate(operations)}
    for name, kind in sorted(totals, key=lambda key: place.get(key[0], math.inf)):
        ms, operation = totals[name, kind], operations.get(name)
        product = _product_of(operation, kind)
        scope, *rest = name.removeprefix("gradient_tape/").split("/")
        # An op outside any name scope is a layer of its own, if it costs enough to mention.
        is_layer = bool(rest) or (operation is not None and ms > 0.005 * step_ms)
        is_ours = not scope.startswith(_TENSORFLOW_SCOPES)
        layer = scope.removesuffix("_input") if is_layer and is_ours else "other"
        gflops = costs.flops(product) / ms / 1e6 if product and ms else None
        kernels.append(Kernel(name, kind, layer, part_of(name), ms, ms / step_ms, gflops or None))
    return kernels


def _product_of(operation: tf.Operation | None, kernel: str) -> tf.Operation | None:
    """The matrix product or convolution that a kernel computes, if it computes one."""
    if operation is None or not re.search("MatMul|Conv|ynn|dot|conv", kernel):
        return None
    # A fused kernel goes by the name of its last op, and its product lies just before that.
    while "Fused" in kernel and operation.type not in costs.PRODUCTS and operation.inputs:
        operation = operation.inputs[0].op
    return operation if operation.type in costs.PRODUCTS else None


def xla_origins(compiled: Any, arguments: Sequence[Any], is_xla: bool) -> Callable[[str, str], str]:
    """A function from an XLA kernel and its module to the TensorFlow op that it came from."""
    if is_xla:  # the whole step is one module, whose text names each origin
        hlo = compiled.experimental_get_compiler_ir(*arguments)(stage="optimized_hlo")
        origins: dict[str, str] = {}
        for line in hlo.splitlines():  # a fusion with no origin of its own takes that of its body
            if header := re.match(r"%?([\w.-]+) .*\{$", line):
                body = header[1]
            elif instruction := re.match(r"\s+(?:ROOT )?%?([\w.-]+) = ", line):
                named = re.search(r'op_name="([^"]*)"', line)
                calls = re.search(r"calls=%?([\w.-]+)", line)
                origin = named[1] if named else origins.get(calls[1], "") if calls else ""
                origins[instruction[1]] = origin
                if origin and (body not in origins or " dot(" in line):
                    origins[body] = origin
        return lambda kernel, _: origins.get(kernel) or kernel
    definition = compiled.get_concrete_function(*arguments).graph.as_graph_def()
    nodes = [
        *definition.node,
        *(node for function in definition.library.function for node in function.node_def),
    ]
    callers = {
        node.attr["f"].func.name.lstrip("_"): node.name for node in nodes if "f" in node.attr
    }
    return lambda kernel, module: next(
        (caller for function, caller in callers.items() if function in module), kernel
    )
