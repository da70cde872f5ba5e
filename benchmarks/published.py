"""Time the published networks beside transformers, taking turns, and print the table.

python -m benchmarks.published .venv/transformers/bin/python     which `make test-published` makes
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tfraw
from benchmarks import published_worker
from benchmarks.published_worker import PROMPT, TOKENS

MAIN = [sys.executable, str(Path(__file__).parents[1] / "main.py")]
MODELS = {
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "ResNet-18": "microsoft/resnet-18",
}


def in_turns(contestants: list[Callable[[], float]], rounds: int) -> list[float]:
    turns = [[(time.sleep(0.2), each())[1] for each in contestants] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def warm(commands: list[list[str]], rounds: int) -> list[float]:
    """The seconds of each worker's work, once it has loaded and compiled."""

    def turn(worker: subprocess.Popen[str]) -> float:
        print(file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(subprocess.Popen(each, **pipes)) for each in commands]
        if any(worker.stdout.readline() != "ready\n" for worker in workers):
            sys.exit("a contestant failed")
        return in_turns([partial(turn, worker) for worker in workers], rounds)


def whole(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, input=b"", capture_output=True)
    return time.perf_counter() - start


def show(work: str, times: list[float], scale: float, unit: str) -> None:
    cells = [f"{scale * each:.1f} {unit}" for each in times] + ["-"] * (3 - len(times))
    ratios = [f"{each / times[0]:.2f}" for each in times[1:]] + ["-"] * (3 - len(times))
    print(f"| {' | '.join([work, *ratios, *cells])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("python", help="one that has transformers")
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Work | Against eager | Against compiled | tfraw | transformers, eager | compiled |")
    print("| --- |" + " ---: |" * 5)
    for title in options.models.split(","):
        with tempfile.TemporaryDirectory() as folder:
            run = str(tfraw.pull(MODELS[title], Path(folder, "run")).run_dir)
            workers = [[sys.executable, published_worker.__file__, "tfraw", run]]
            workers += [
                [options.python, published_worker.__file__, way, MODELS[title]]
                for way in ("eager", "compiled")
            ]
            if title == "ResNet-18":
                for images in (1, 32):
                    times = warm([[*each, str(images)] for each in workers], 3 * options.rounds)
                    show(f"{title}, an image in a batch of {images}", times, 1000 / images, "ms")
                continue
            times = warm([[*each, "0"] for each in workers], options.rounds)
            show(f"{title}, a token", times, 1000 / TOKENS, "ms")
            ours = [
                *MAIN,
                "generate",
                run,
                f"--prompt={PROMPT}",
                f"--length={TOKENS}",
                "--temperature=0",
            ]
            times = in_turns(
                [partial(whole, ours), partial(whole, [*workers[1], "0"])], options.rounds
            )
            show(f"{title}, {TOKENS} tokens, start to exit", times, 1, "s")


if __name__ == "__main__":
    main()
