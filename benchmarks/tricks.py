"""What each trick saves: a step with all of them, taking turns with one that lacks only that one.

python -m benchmarks.tricks [TRICK...]
"""

import math
import statistics
import sys
import time
from unittest import mock

from benchmarks import workloads
from benchmarks.peers import with_tfraw
from tfraw import tuned
from tfraw.tuned import processor

# The workload that shows each trick.
TRICKS = {
    "many_steps": "mlp",
    "compiled_update": "cnn",
    "fused_batch_norm": "stack with batch_norm",
    "gram_steps": "gpt",
    "fused_mask": "simple_cnn",
    "gradients_in_turn": "six_dense",
    "recurrent_loops": "lstm",
}
# These need a processor that really lacks it: oneDNN held to AVX2 refuses bfloat16.
WITHOUT_AVX512 = {"fourier_gradients": "cnn", "float32_kernels": "cnn, bfloat16"}


def main() -> None:
    tricks = TRICKS if processor.has_avx512() else TRICKS | WITHOUT_AVX512
    for trick in sys.argv[1:] or tricks:
        name = (TRICKS | WITHOUT_AVX512)[trick]
        work, trainers = workloads.build(name), []
        for dropped in ("", trick):
            with mock.patch.dict(tuned.TRICKS):
                tuned.TRICKS.pop(dropped, None)
                ((_, train),) = with_tfraw.trainers(work)
                train(3)  # traces it as it now stands
            trainers.append(train)
        steps, times = math.ceil(2e10 / max(work.flops(), 1e8)), [[], []]
        for _ in range(21):
            for train, turns in zip(trainers, times, strict=True):
                start = time.perf_counter()
                train(steps)
                turns.append(1000 * (time.perf_counter() - start) / steps)
        with_it, without = map(statistics.median, times)
        print(
            f"| {trick} | {name} | {without:.3g} | {with_it:.3g} | {1 - with_it / without:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
