"""Where the time of the real training step, or of any function, goes: kernel by kernel."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import tensorflow as tf

from tfraw import devices, tuned
from tfraw.errors import NotFiniteError, TfrawError, TfrawWarning
from tfraw.inference.run import RunLike
from tfraw.study.computation import Computation, is_function, of_function, of_network, refuse_inputs
from tfraw.study.graphs import protos
from tfraw.study.graphs.kernels import Kernel, kernels_of, xla_origins
from tfraw.study.loaded_model import LoadedModel, load_model
from tfraw.training.building import require_memory
from tfraw.training.runner import Batches, StepRunner, pace

_MODES: dict[str, dict[str, Any]] = {
    "eager": {"mode": "eager", "plain": False},
    "graph": {"mode": "graph", "plain": False},
    "xla": {"mode": "xla", "plain": False},
    "plain": {"mode": "graph", "plain": True},
}
_SECONDS = 0.5  # of steps, for each measurement

Stopwatch = Callable[[int], float]  # runs so many steps, and returns the seconds that each took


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
    batch_size: int | None  # None for a function, whose step is one call
    step_ms: float
    profiled_ms: float  # a step with the profiler on
    input_wait_ms: float
    between_kernels_ms: float
    kernels: list[Kernel]
    layers: dict[str, dict[str, float]]  # milliseconds by layer, then by part
    ways: list[Mode]  # to run the step


def profile(
    run: RunLike | Callable[..., Any] | None = None, *inputs: Any, **settings: Any
) -> Profile:
    """Measure calls of a function, `profile(f, x)`, or training steps of a run or a new network.

    Afterwards, every variable is as it was.
    """
    if is_function(run):
        computation = of_function(run, inputs, settings)
        with computation.unchanged(), computation.explaining("running"):
            return _profile_function(computation)
    refuse_inputs(run, inputs)
    loaded = load_model(run, settings)
    with loaded.unchanged():
        return _profile_network(loaded)


def _profile_function(computation: Computation) -> Profile:
    def stopwatch(function: Callable[..., Any]) -> Stopwatch:
        def seconds(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls):
                function(*computation.arguments)
            if devices.has_gpu():  # a call returns before the GPU has finished
                tf.test.experimental.sync_devices()
            return (time.perf_counter() - start) / calls

        return seconds

    compiled = computation.trace()
    chosen = _timed("graph", stopwatch(compiled))
    events, steps, profiled_ms = _profiled(stopwatch(compiled), chosen)
    graph = compiled.get_concrete_function(*computation.arguments).graph
    origins = xla_origins(compiled, computation.arguments, is_xla=False)
    kernels = kernels_of(graph, origins, events, steps, profiled_ms)
    eager = _if_it_runs("eager", lambda: _timed("eager", stopwatch(computation.function)))
    xla = _if_it_runs("xla", lambda: _timed("xla", stopwatch(computation.trace(jit_compile=True))))
    return _assembled(chosen, [eager, chosen, xla], kernels, profiled_ms)


def _profile_network(loaded: LoadedModel) -> Profile:
    settings = loaded.network.settings
    data = loaded.network.preprocessing
    require_memory(loaded.network.model)
    fitting = 20_000_000 // max(math.prod(data.shape), math.prod(data.task.output_shape))
    examples = loaded.examples(max(settings.batch_size, min(4096, fitting)))

    def timed(name: str, **changes: Any) -> tuple[StepRunner, Batches, Mode]:
        network = loaded.network.with_settings(strategy="one_device", learning_rate=1e-9, **changes)
        batches = (runner := StepRunner(network)).batches(examples)
        batches.take(0)  # starts the pipeline
        return runner, batches, _timed(name, partial(_seconds, runner, batches))

    def other(name: str) -> Mode:
        return _if_it_runs(name, lambda: timed(name, **_MODES[name])[2])

    # In eager mode a kernel has no name, so the table is of the same kernels in a graph.
    mode = "graph" if settings.mode == "eager" else str(settings.mode)
    is_plain = settings.plain or settings.mode == "eager"
    name = f"plain {mode}".removesuffix(" graph") if is_plain else mode
    runner, batches, chosen = timed(name, mode=mode, plain=is_plain)
    batches.seconds_waited = 0.0
    events, steps, profiled_ms = _profiled(partial(_seconds, runner, batches), chosen)
    wait_ms = 1000 * batches.seconds_waited / steps
    graph = of_network(replace(loaded, network=runner.network), "step", mode).concrete().graph
    arguments = runner.arguments(batches.take(0), with_norms=False)
    origins = xla_origins(runner.compiled, arguments, is_xla=mode == "xla")
    kernels = kernels_of(graph, origins, events, steps, profiled_ms)
    modes = [chosen if name == chosen.name else other(name) for name in _MODES]
    tricks = [*runner.tricks & {"many_steps"}, *tuned.taken_in(graph)]
    found = _assembled(chosen, modes, kernels, profiled_ms, wait_ms)
    return replace(found, tricks=tricks, batch_size=settings.batch_size)


def _timed(name: str, seconds: Stopwatch) -> Mode:
    first, step = seconds(1), seconds(1)
    if step < _SECONDS:
        step = seconds(math.ceil(_SECONDS / step))
    return Mode(name, 1000 * step, max(0.0, first - step))


def _if_it_runs(name: str, measure: Callable[[], Mode]) -> Mode:
    try:
        return measure()
    except tf.errors.OpError:  # XLA cannot compile every op that a user's code may call
        return Mode(name, None, None)


def _profiled(seconds: Stopwatch, mode: Mode) -> tuple[list[protos.Event], int, float]:
    """The events of some steps under the profiler, how many steps, and the milliseconds of each."""
    steps = max(2, min(100, round(300 / (mode.step_ms or 1))))
    paces: list[float] = []
    events = protos.profiled_events(lambda: paces.append(seconds(steps)))
    if devices.has_gpu():
        message = "a GPU's kernels are not read, as the host sees only their launch"
        warnings.warn(f"{message}; CUDA_VISIBLE_DEVICES=-1 profiles the CPU", TfrawWarning, 4)
        events = []
    return events, steps, 1000 * paces[0]


def _assembled(
    chosen: Mode, modes: list[Mode], kernels: list[Kernel], profiled_ms: float, wait_ms: float = 0.0
) -> Profile:
    layers: dict[str, dict[str, float]] = {}
    for kernel in kernels:
        parts = layers.setdefault(kernel.layer, {})
        parts[kernel.part] = parts.get(kernel.part, 0) + kernel.ms
    return Profile(
        mode=chosen.name,
        tricks=[],
        batch_size=None,
        step_ms=chosen.step_ms or 0,
        profiled_ms=profiled_ms,
        input_wait_ms=wait_ms,
        between_kernels_ms=max(0.0, profiled_ms - wait_ms - sum(kernel.ms for kernel in kernels)),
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
