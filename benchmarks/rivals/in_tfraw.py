"""What a tfraw command does not time by itself."""

import time

import tfraw
from tfraw import startup


def generate(seed: int, folder: str, length: str) -> tuple[float, None]:
    startup.owns_the_process = True  # as in a command
    startup.import_tensorflow()
    run, start = tfraw.open_run(folder), time.perf_counter()
    tfraw.generate(run, length=int(length), seed=seed)
    return time.perf_counter() - start, None
