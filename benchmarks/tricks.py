"""What each trick saves: a step with all of them, taking turns with one that lacks only that one.

python -m benchmarks.tricks
"""

import contextlib
import math
import statistics
import time
from types import SimpleNamespace
from unittest import mock

from benchmarks import workloads
from benchmarks.peers import with_tfraw
from tfraw.tuned import processor

_OFF = SimpleNamespace(runs_kernels=lambda: False)
# The workload that shows it, and what to replace with what to turn it off.
TRICKS = {
    "many steps to a call": ("mlp", "tfraw.config.settings.Settings.is_distributed", True),
    "fused updates": ("cnn", "tfraw.optimizers.rules.tuned", _OFF),
    "pooling first": ("simple_cnn", "tfraw.tuned.may_reorder", lambda: False),
    "wide dense gradients": ("six_dense", "tfraw.tuned.products._LARGE", math.inf),
    "fused dropout mask": ("simple_cnn", "tfraw.tuned.fusion._LARGE", math.inf),
    "fused batch normalisation": ("stack A", "tfraw.tuned.normalization.tuned", _OFF),
    "compiled half batches": ("lstm", "tfraw.tuned.recurrence._WORTH_COMPILING", math.inf),
}
# These need a processor that really lacks it: oneDNN held to AVX2 refuses bfloat16.
WITHOUT_AVX512 = {
    "Fourier gradients": ("cnn", "tfraw.tuned.fourier.pays", lambda *_: False),
    "filler channels": ("larger_cnn", "tfraw.tuned.filler.width", lambda channels: channels),
    "large recurrent weights": ("char_lstm", "tfraw.tuned.recurrence._LARGE", math.inf),
    "widened bfloat16": ("cnn, bfloat16", "tfraw.tuned.precision.has_bfloat16", lambda: True),
}


def main() -> None:
    tricks = TRICKS if processor.has_avx512() else TRICKS | WITHOUT_AVX512
    for trick, (name, target, replacement) in tricks.items():
        work, trainers = workloads.build(name), []
        for context in (contextlib.nullcontext(), mock.patch(target, replacement)):
            with context:
                ((_, train),) = with_tfraw.trainers(work)
                train(3)  # traces it as it now stands
            trainers.append(train)
        steps, times = math.ceil(2e10 / max(work.flops(), 1e8)), [[], []]
        for _ in range(21):
            for train, turns in zip(trainers, times, strict=True):
                start = time.perf_counter()
                train(steps)
                turns.append(1000 * (time.perf_counter() - start) / steps)
        tuned, without = map(statistics.median, times)
        print(
            f"| {trick} | {name} | {without:.3g} | {tuned:.3g} | {1 - tuned / without:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
