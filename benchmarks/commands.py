"""Time each command on a usual input and on ten times as much, from a shell and from Python.

python -m benchmarks.commands --book=FILE --census=FILE [WORD...]    only the rows with such a word
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from PIL import Image

import tfraw
from benchmarks import table
from tfraw.config.settings import as_flag

MAIN = [sys.executable, str(Path(__file__).parents[1] / "main.py")]
Call = tuple[str, list[str], dict[str, Any]]  # a command, its arguments and its settings


def call(command: str, *arguments: str, **settings: Any) -> Call:
    return command, list(arguments), settings


def residuals(count: int) -> str:
    return "dense64" + count * ",residual(layer_norm,dense64,relu)"


# What each does at the usual size, and the call for that size times n.
SIZED: dict[str, Callable[[int], Call]] = {
    "Train on a CSV of 32,561 rows": lambda n: call("train", dataset=f"census-{n}.csv"),
    "Train on a workbook of 3,256 rows": lambda n: call("train", dataset=f"census-{n}.xlsx"),
    "Regress on that workbook": lambda n: call(
        "train", dataset=f"census-{n}.xlsx", label_column="1", task="regress"
    ),
    "`predict` the CSV": lambda n: call("predict", "table", f"census-{n}.csv"),
    "`evaluate` on the CSV": lambda n: call("evaluate", "table", dataset=f"census-{n}.csv"),
    "`gpt`, 50 steps on 1.1 MB": lambda n: call("train", dataset=f"book-{n}.txt", steps=50),
    "`generate` 400 characters": lambda n: call("generate", "gpt", length=400 * n),
    "`autoencoder`, an epoch of 5,500": lambda n: call(
        "train", model="autoencoder", epochs=1, max_examples=5500 * n
    ),
    "Fine-tune `fast` on 300 image files": lambda n: call(
        "train", init_from="fast", dataset=f"images-{n}", freeze="conv1"
    ),
    "`predict` those files": lambda n: call("predict", "fast", f"images-{n}"),
    "`graph --diff` of 5 residual blocks": lambda n: call(
        "graph", layers=residuals(5 * n), diff=True
    ),
    "`summary` of them": lambda n: call("summary", layers=residuals(5 * n)),
}
UNSIZED = {
    "`explain attention`": call("explain", "attention"),
    "`report` on `gpt`": call("report", "gpt"),
    "`report` on `fast`": call("report", "fast"),
    "`gradcheck` of `fast`": call("gradcheck", "fast"),
    "`profile` of `fast`": call("profile", "fast"),
}


def write_inputs(book: str, census: list[list[str]]) -> None:
    random, digits = np.random.default_rng(0), tfraw.load_dataset("mnist").validation
    for n in (1, 10):
        Path(f"book-{n}.txt").write_text(n * book, encoding="utf-8")
        # Another third cell keeps a repeated row from being a copy.
        rows = [[*row[:2], str(random.integers(10**6)), *row[3:]] for row in n * census]
        with Path(f"census-{n}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        sheet = (workbook := openpyxl.Workbook(write_only=True)).create_sheet()
        for row in rows[: len(rows) // 10]:
            sheet.append(row)
        workbook.save(f"census-{n}.xlsx")
        for index in range(300 * n):
            (folder := Path(f"images-{n}/{digits.targets[index]}")).mkdir(0o777, True, True)
            Image.fromarray(255 - digits.inputs[index, :, :, 0]).save(folder / f"{index}.png")
    tfraw.train("table", dataset="census-1.csv", steps=10)
    tfraw.train("gpt", dataset="book-1.txt", steps=10)
    tfraw.train("fast", model="fast", steps=10)


def seconds(command: str, arguments: list[str], settings: dict[str, Any]) -> list[str]:
    """From a shell, start to exit; and as a call, with TensorFlow already imported."""
    flags = (as_flag(name, value) for name, value in settings.items())
    start = time.perf_counter()
    subprocess.run([*MAIN, command, *arguments, *flags], check=True, stdout=subprocess.DEVNULL)
    middle = time.perf_counter()
    getattr(tfraw, command)(*arguments, **settings)
    return [f"{middle - start:.1f}", f"{time.perf_counter() - middle:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("words", nargs="*")
    parser.add_argument("--book", type=Path, required=True, help="Shakespeare, from char-rnn")
    parser.add_argument("--census", type=Path, required=True, help="UCI Adult's training file")
    options = parser.parse_args()
    book = options.book.read_text(encoding="utf-8")
    census = list(filter(None, csv.reader(options.census.read_text(encoding="utf-8").splitlines())))
    calls = {name: [sized(1), sized(10)] for name, sized in SIZED.items()}
    calls |= {name: [each] for name, each in UNSIZED.items()}
    lines = [
        "| Job | Shell | Python | Shell, ten times | Python, ten times |",
        "| --- |" + " ---: |" * 4,
    ]
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs(book, census)
        for name in (n for n in calls if not options.words or any(w in n for w in options.words)):
            cells = [name, *(cell for each in calls[name] for cell in seconds(*each)), "", ""]
            lines.append(f"| {' | '.join(cells[:5])} |")
            print(lines[-1], flush=True)
        os.chdir(Path.home())
    if not options.words:
        table.write("commands", "\n".join(lines))


if __name__ == "__main__":
    main()
