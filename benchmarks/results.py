"""Time whole jobs to their results, taking turns, and write that table in docs/speed.md.

python -m benchmarks.results --book=FILE --census=FILE           everything; rewrites the table
python -m benchmarks.results --book=FILE --census=FILE digits    some jobs; only prints
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import tfraw
from benchmarks import table

GPT_STEPS = 210  # the fewest, in tens, that reach the validation loss of the nanoGPT recipe
_POOLED = (
    *("--layers=conv16x5,relu,pool2,conv32x3,relu,pool2,dense128,relu", "--epochs=1"),
    *("--optimizer=adam", "--learning_rate=0.008", "--batch_size=128"),
)


@dataclass(frozen=True)
class Entrant:
    """Its `words` are tfraw's flags, or else name a function in `benchmarks.rivals`."""

    name: str
    seeds: int
    words: tuple[str, ...]


@dataclass(frozen=True)
class Race:
    """The first entrant is the one that the others are compared with."""

    title: str
    score: str | None  # its key in result.json
    entrants: list[Entrant]


def entrant(name: str, seeds: int, *words: object) -> Entrant:
    return Entrant(name, seeds, tuple(map(str, words)))


def races(book: str, census: str, gpt_run: Path) -> dict[str, Race]:
    gpt = "--model=gpt", f"--dataset={book}", f"--steps={GPT_STEPS}"
    found = {
        "digits": Race(
            "MNIST: test accuracy",
            "test_accuracy",
            [
                entrant("`fast`", 10, "--model=fast"),
                entrant("its recipe in PyTorch", 10, "torch", "our_recipe", "fast"),
                entrant("`fast` with two pools and Adam", 10, "--model=fast", *_POOLED),
                entrant("Keras's MNIST example", 3, "keras", "mnist_example"),
                entrant("PyTorch's MNIST example", 3, "torch", "mnist_example"),
            ],
        ),
        "gpt": Race(
            "Shakespeare: validation loss",
            "validation_loss",
            [
                entrant(f"`gpt --steps={GPT_STEPS}`", 3, *gpt),
                entrant("its recipe in PyTorch", 3, "torch", "our_recipe", "gpt", book, GPT_STEPS),
                entrant("nanoGPT's CPU recipe in PyTorch", 3, "torch", "nanogpt", book),
            ],
        ),
        "census": Race(
            "The census: test accuracy",
            "test_accuracy",
            [
                entrant("`table`", 5, f"--dataset={census}"),
                entrant("its recipe in Keras", 5, "keras", "table", census),
                entrant("the same, `steps_per_execution=50`", 5, "keras", "table", census, 50),
                entrant("scikit-learn's MLP", 5, "sklearn", "table", census),
                entrant("the same, stopping early", 5, "sklearn", "table", census, "early"),
            ],
        ),
    }
    for length in (400, 10_000):
        found[f"generate_{length}"] = Race(
            f"Writing {length:,} characters",
            None,
            [
                entrant("`generate`", 3, "tfraw", "generate", gpt_run, length),
                entrant("PyTorch with a cache", 3, "torch", "generate", length, "cached"),
                entrant("PyTorch without", 3, "torch", "generate", length),
            ],
        )
    for model, steps in (("cnn", 1400), ("lstm", 5000)):
        flags = "compare", f"--model={model}", f"--steps={steps}", "--vary=beta2=0.99,0.999"
        found[f"compare_{model}"] = Race(
            f"Six `{model}` trials of {steps:,} steps",
            None,
            [entrant("`compare`", 1, *flags), entrant("`--jobs=1`", 1, *flags, "--jobs=1")],
        )
    return found


def run(words: tuple[str, ...], seed: int, score: str | None) -> tuple[float, float, float | None]:
    """The seconds of the work and of the whole process, and the score."""
    with tempfile.TemporaryDirectory() as folder:
        if is_ours := words[-1].startswith("--"):
            command = ["tfraw", *words, f"--seed={seed}", f"--run_dir={folder}", "--json"]
        else:
            command = ["benchmarks.rivals", *words[:2], str(seed), *words[2:]]
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
        whole = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    found = json.loads(done.stdout)
    if is_ours:
        return found.get("train_seconds", whole), whole, found.get(score)
    return found["seconds"], whole, found["score"]


def lines(race: Race) -> list[str]:
    runs: dict[Entrant, list] = {each: [] for each in race.entrants}
    for seed in range(max(each.seeds for each in runs)):
        for each in (each for each in runs if seed < each.seeds):
            runs[each].append(run(each.words, seed, race.score))
    rows, ours = [f"| **{race.title}** | | | | | | |"], None
    for each, figures in runs.items():
        *times, scores = zip(*figures, strict=True)
        medians = [statistics.median(seconds) for seconds in times]
        cells = [each.name, str(each.seeds), ""]
        if race.score:
            cells[-1] = f"{statistics.mean(scores):{'.3f' if 'loss' in race.score else '.2%'}}"
        for index, seconds in enumerate(medians):
            cells += [f"{seconds:.2f}", f"{seconds / ours[index]:.2f}" if ours else ""]
        ours = ours or medians
        rows.append(f"| {' | '.join(cells)} |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help=f"of: {', '.join(races('', '', Path()))}")
    parser.add_argument("--book", required=True, help="the 1.1 MB of Shakespeare from char-rnn")
    parser.add_argument("--census", required=True, help="UCI Adult's training file")
    options = parser.parse_args()
    text = [
        "| Job | Seeds | Score | Work, s | Ratio | Start to exit, s | Ratio |",
        "| --- |" + " ---: |" * 6,
    ]
    with tempfile.TemporaryDirectory() as folder:
        every = races(options.book, options.census, Path(folder))
        tfraw.train(folder, model="gpt", dataset=options.book, steps=1, max_examples=2000)
        for name in options.jobs or every:
            text += (rows := lines(every[name]))
            print("\n".join(rows), flush=True)
    if not options.jobs:
        table.write("results", "\n".join(text))


if __name__ == "__main__":
    main()
