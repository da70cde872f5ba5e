"""Where the time of the real training step goes, measured kernel by kernel."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tfraw import devices, tuned
from tfraw.data.pipeline import Batches
from tfraw.errors import NotFiniteError, TfrawError, TfrawWarning
from tfraw.inference.run import RunLike
from tfraw.study.graph import computation, part_of
from tfraw.study.graphs import costs, protos
from tfraw.study.loaded_model import load_model, traced
from tfraw.training.runner import StepRunner, pace

_MODES: dict[str, dict[str, Any]] = {
    "eager": {"mode": "eager", "plain": False},
    "graph": {"mode": "graph", "plain": False},
    "xla": {"mode": "xla", "plain": False},
    "plain": {"mode": "graph", "plain": True},
}
_TENSORFLOW_SCOPES = ("cond", "Arithmetic", "Constant", "Read")
_SECONDS = 0.5  # of steps, for each measurement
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


@dataclass(frozen=True)
class Mode:
    name: str
    step_ms: float | None  # None if the model cannot run in it
    tracing_seconds: float | None  # what the first step took beyond a usual one


@dataclass(frozen=True)
class Profile:
    """The kernels, the input wait and the time between kernels add up to `profiled_ms`."""

    mode: str
    tricks: list[str]  # that the step takes, of `tuned.TRICKS`
    batch_size: int
    step_ms: float
    profiled_ms: float  # a step with the profiler on
    input_wait_ms: float
    between_kernels_ms: float
    kernels: list[Kernel]
    layers: dict[str, dict[str, float]]  # milliseconds by layer, then by part
    ways: list[Mode]  # to run the step


def profile(run: RunLike | None = None, **settings: Any) -> Profile:
    """Train a few steps of a run or a fresh network, measure them, and undo them."""
    loaded = load_model(run, settings)
    chosen = loaded.network.settings
    examples = loaded.examples(4096)

    def timed(name: str, **changes: Any) -> tuple[StepRunner, Batches, Mode]:
        network = loaded.network.with_settings(strategy="one_device", learning_rate=1e-9, **changes)
        batches = (runner := StepRunner(network)).batches(examples)
        batches.take(0)  # starts the pipeline
        first, step = _seconds(runner, batches, 1), _seconds(runner, batches, 1)
        if step < _SECONDS:
            step = _seconds(runner, batches, math.ceil(_SECONDS / step))
        return runner, batches, Mode(name, 1000 * step, max(0.0, first - step))

    with loaded.unchanged():
        # In eager mode a kernel has no name, so the table is of the same kernels in a graph.
        mode = "graph" if chosen.mode == "eager" else str(chosen.mode)
        is_plain = chosen.plain or chosen.mode == "eager"
        name = f"plain {mode}".removesuffix(" graph") if is_plain else mode
        runner, batches, own = timed(name, mode=mode, plain=is_plain)
        steps = max(2, min(100, round(300 / (own.step_ms or 1))))
        batches.seconds_waited = 0.0
        events = protos.profiled_events(lambda: runner.run(batches, steps))
        profiled_ms = 1000 * pace(runner.chunks[-1:])
        if devices.has_gpu():
            message = "a GPU's kernels are not read, as the host sees only their launch"
            warnings.warn(f"{message}; CUDA_VISIBLE_DEVICES=-1 profiles the CPU", TfrawWarning, 2)
            events = []
        compute, arguments = computation(replace(loaded, network=runner.network), "step", mode)
        graph = traced(compute).get_concrete_function(*arguments).graph
        shares = {kernel: ms / steps for kernel, ms in _shares_of_the_clock(events).items()}
        kernels = _kernels(graph, _xla_origins(runner, batches), shares, profiled_ms)
        modes = []
        for name, changes in _MODES.items():
            try:
                modes.append(own if name == own.name else timed(name, **changes)[2])
            except tf.errors.OpError:  # XLA cannot compile every op that a user's model may call
                modes.append(Mode(name, None, None))

    layers: dict[str, dict[str, float]] = {}
    for kernel in kernels:
        parts = layers.setdefault(kernel.layer, {})
        parts[kernel.part] = parts.get(kernel.part, 0) + kernel.ms
    wait = 1000 * batches.seconds_waited / steps
    return Profile(
        mode=own.name,
        tricks=[*runner.tricks & {"many_steps"}, *tuned.taken_in(graph)],
        batch_size=chosen.batch_size,
        step_ms=own.step_ms or 0,
        profiled_ms=profiled_ms,
        input_wait_ms=wait,
        between_kernels_ms=max(0.0, profiled_ms - wait - sum(kernel.ms for kernel in kernels)),
        kernels=sorted(kernels, key=lambda kernel: -kernel.ms),
        layers=layers,
        ways=modes,
    )


def _seconds(runner: StepRunner, batches: Batches, steps: int) -> float:
    try:
        runner.run(batches, steps)
    except NotFiniteError:
        raise TfrawError(
            "the loss is not finite, so there is no step to time; training names the op at fault"
        ) from None
    return pace(runner.chunks[-1:])


def _is_kernel(event: protos.Event) -> bool:
    is_input = "tf_data" in event.thread or "Iterator" in event.name
    is_named_as_one = event.xla_module or _TENSORFLOW_KERNEL.fullmatch(event.name)
    return bool(is_named_as_one) and event.end > event.start and not is_input


def _shares_of_the_clock(events: list[protos.Event]) -> dict[tuple[str, str | None], float]:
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


def _kernels(
    graph: tf.Graph,
    origin_of: Callable[[str, str], str],
    shares: dict[tuple[str, str | None], float],
    step_ms: float,
) -> list[Kernel]:
    """Find the op, and so the layer and the arithmetic, behind each timed kernel."""
    operations = {op.name: op for op in graph.get_operations()}
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for (event, module), ms in shares.items():
        if module:
            name, kind = origin_of(event, module), f"XLA {event.split('.')[0]}"
        else:
            name, kind = event.rsplit(":", 1)
        name = re.sub(r"(?<![^/])(while|body|then|else|_\d+)/", "", name)
        product = _product_of(operations.get(name), kind)
        totals[product.name if product else name, kind] += ms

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


def _xla_origins(runner: StepRunner, batches: Batches) -> Callable[[str, str], str]:
    """A function from an XLA kernel and its module to the TensorFlow op that it came from."""
    arguments = runner.arguments(*batches.take(0), measure=False)
    if runner.settings.mode == "xla":  # the whole step is one module, whose text names each origin
        hlo = runner.compiled.experimental_get_compiler_ir(*arguments)(stage="optimized_hlo")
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
    definition = runner.compiled.get_concrete_function(*arguments).graph.as_graph_def()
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
