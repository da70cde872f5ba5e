"""The process that holds one framework, so that no two share threads or memory."""

import importlib
import math
import time
from collections.abc import Callable

from benchmarks import workloads

_ways: dict[str, Callable[[int], object]] = {}
_best: tuple[Callable[[int], object], float] | None = None  # the fastest way, and its pace


def warm_up(framework: str, name: str) -> None:
    """Trace and compile each of the framework's ways to do a workload."""
    peer = importlib.import_module(f"benchmarks.peers.with_{framework}")
    work, count = workloads.build(name), workloads.INFERENCE.get(name)
    _ways.clear()
    for way, run in peer.predictors(work, count) if count else peer.trainers(work):
        run(1)
        _ways[way] = run


def choose(seconds: float) -> str | None:
    """Keep the fastest of those ways, and return its name."""
    global _best
    paces = {}
    for way, run in _ways.items():
        pace = min(_pace(run, 1) for _ in range(2))
        if pace < 3 * min((best for _, best in paces.values()), default=math.inf):
            paces[way] = run, _pace(run, math.ceil(seconds / pace))
    if not paces:
        return None
    way = min(paces, key=lambda way: paces[way][1])
    _best = paces[way]
    return way


def measure(seconds: float) -> float:
    """Milliseconds a step or a call, over about `seconds`."""
    global _best
    assert _best is not None
    run, pace = _best
    _best = run, _pace(run, math.ceil(seconds / pace))
    return 1000 * _best[1]


def peak_gflops() -> float:
    """The best that a large float32 matrix product reaches here: the arithmetic limit."""
    import tensorflow as tf

    matrix = tf.random.normal([2048, 2048])
    return 2 * 2048**3 / min(_pace(lambda _: (matrix @ matrix).numpy, 1) for _ in range(8)) / 1e9


def _pace(run: Callable[[int], object], times: int) -> float:
    """A way that times itself returns its seconds."""
    start = time.perf_counter()
    own_seconds = run(times)
    return (own_seconds if isinstance(own_seconds, float) else time.perf_counter() - start) / times
