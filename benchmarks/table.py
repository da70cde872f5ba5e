"""The benchmark's results as Markdown."""

import importlib.metadata
import os
import platform
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PEERS = {"keras": "Keras", "session": "TF 1 session", "torch": "PyTorch", "jax": "JAX"}
TITLES = {"tfraw": "tfraw", "plain": "`--plain`", **PEERS}
_PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
_MARKS = {"XLA": "x", "torch.compile": "c", "scan": "s"}


@dataclass(frozen=True)
class Row:
    name: str
    times: Mapping[str, Sequence[float]]  # milliseconds, one figure for each turn
    ways: Mapping[str, str | None]
    limit: float


def line(row: Row) -> str:
    medians = {key: statistics.median(turns) for key, turns in row.times.items()}

    def cell(key: str) -> str:
        if key not in medians:
            return "-"
        lower, upper = np.percentile(row.times[key], [25, 75])
        spread = (upper - lower) / 2 / medians[key]
        marks = "".join(f" {mark}" for way, mark in _MARKS.items() if way in (row.ways[key] or ""))
        return f"{_figure(medians[key])} ±{spread:.0%}{marks}"

    def ratio(keys: Sequence[str]) -> str:
        rivals = [medians[key] for key in keys if key in medians]
        return f"{min(rivals) / medians['tfraw']:.2f}" if rivals else "-"

    limit = f"{_figure(row.limit)} ({row.limit / medians['tfraw']:.0%})"
    cells = [row.name, *map(cell, TITLES), ratio(["keras"]), ratio(list(PEERS)), limit]
    return f"| {' | '.join(cells)} |"


def render(rows: Sequence[Row], gflops: float) -> str:
    headers = ["Work", *TITLES.values(), "vs Keras", "vs fastest peer", "Limit"]
    packages = ("tensorflow", "keras", "torch", "jax")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    return "\n".join(
        [
            f"| {' | '.join(headers)} |",
            "| --- |" + " ---: |" * (len(headers) - 1),
            *map(line, rows),
            "",
            f"{processor()}, {os.cpu_count()} cores, {gflops:.0f} GFLOP/s on a large matrix "
            f"product.",
            f"Python {platform.python_version()}, {versions}.",
        ]
    )


def write(text: str) -> None:
    before, _, rest = _PAGE.read_text(encoding="utf-8").partition("<!-- table -->\n")
    after = rest[rest.index("<!-- end of table -->") :]
    _PAGE.write_text(f"{before}<!-- table -->\n{text}\n{after}", encoding="utf-8")


def processor() -> str:
    description = Path("/proc/cpuinfo")
    if not description.exists():
        return platform.processor()
    text = description.read_text(encoding="utf-8")
    name = re.search(r"model name\s*: (.*)", text)
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else "no AVX2"
    return f"{name[1] if name else platform.machine()} ({vectors})"


def _figure(milliseconds: float) -> str:
    return f"{milliseconds:,.0f}" if milliseconds >= 100 else f"{milliseconds:#.3g}"
