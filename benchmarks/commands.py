"""Time whole commands, as a user runs them: python -m benchmarks.commands"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import tfraw

MAIN = [sys.executable, str(Path(__file__).parents[1] / "main.py")]
_IMPORT = "from tfraw import startup; startup.owns_the_process = True; startup.import_tensorflow()"
# Runs a command, and reports the time from the end of TensorFlow's import to the end of the
# command, or to the start of the first training step.
_AFTER_IMPORT = """
import os, sys, time, tfraw.cli
from tfraw import startup
def report(*_):
    print(time.perf_counter() - start, file=sys.stderr, flush=True)
    os._exit(0)
def timed(*arguments, original=startup.import_tensorflow, **options):
    global start
    original(*arguments, **options)
    start = time.perf_counter()
    if sys.argv[1] == "train":
        from tfraw.training.runner import StepRunner
        run = StepRunner.run
        StepRunner.run = lambda self, batches, *_, **__: report(run(self, batches, 1))
startup.import_tensorflow = timed
assert tfraw.cli.main() == 0
report()
"""


def whole(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([*MAIN, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def cnn_overhead() -> tuple[float, float, float]:
    """The seconds of the whole default command, of the steps in it, and of the import alone."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _IMPORT], check=True, capture_output=True)
    import_seconds = time.perf_counter() - start
    seconds = whole("--model=cnn", "--steps=10000", "--run_dir=run")
    result = json.loads(Path("run/result.json").read_text(encoding="utf-8"))
    return seconds, result["steps"] * result["step_ms"] / 1000, import_seconds


def after_import(*arguments: str) -> float:
    command = [sys.executable, "-c", _AFTER_IMPORT, *arguments]
    return float(subprocess.run(command, check=True, capture_output=True).stderr.split()[-1])


def step_ms_on(workers: int, *flags: str) -> float:
    """A step on loopback workers. With a tiny batch, it is nearly all all-reduce and update."""
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(workers)]
    cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    for server in servers:
        server.close()
    strategy = "--strategy=multi_worker" if workers > 1 else "--mode=graph"
    command = [*MAIN, strategy, "--batch_size=2", "--steps=100", "--max_examples=100", "--json"]
    processes = []
    for index in range(workers):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        processes.append(
            subprocess.Popen(
                [*command, *flags],
                env={**os.environ, "TF_CONFIG": config},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        )
    chief_output, *_ = (process.communicate()[0] for process in processes)
    return json.loads(chief_output)["step_ms"]


def main() -> None:
    def show(what: str, figure: float, unit: str = "s") -> None:
        print(f"| {what} | {figure:.2f} {unit} |", flush=True)

    mnist = tfraw.load_dataset("mnist")
    Path("pictures").mkdir()
    for number, picture in enumerate(mnist.validation.inputs[:1000]):
        Image.fromarray(255 - picture[:, :, 0]).save(f"pictures/{number}.png")
    rows = np.c_[mnist.test.targets, mnist.test.inputs.reshape(-1, 784)].tolist()
    Path("digits.csv").write_text(6 * "".join(",".join(map(str, row)) + "\n" for row in rows))

    show("`--help`, whole", statistics.median(whole("--help") for _ in range(5)))
    start = time.perf_counter()
    tfraw.load_dataset("digits.csv")
    show("loading a CSV of 60,000 digits", time.perf_counter() - start)
    seconds, steps, importing = cnn_overhead()
    show("`--model=cnn --steps=10000`, whole", seconds)
    show("  its steps", steps)
    show("  the import", importing)
    show("  the rest, as a share of the steps", 100 * (seconds - steps - importing) / steps, "%")
    show("`cnn`, to the end of the first step", after_import("train", "--model=cnn"))
    for command in (
        "summary run",
        "graph run --part=step",
        "explain conv2d",
        "gradcheck run",
        "profile run",
        "report run",
        "predict run pictures",
    ):
        show(f"`{command}`", after_import(*command.split()))
    for model in ("logistic", "cnn"):
        for workers in (1, 2):
            step_ms = step_ms_on(workers, f"--model={model}")
            show(f"`{model}`, batch 2, {workers} workers", step_ms, "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(Path.home())
