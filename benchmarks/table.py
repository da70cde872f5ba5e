"""The benchmark's results as Markdown."""

import importlib.metadata
import math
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
_WAYS = {"XLA": "XLA", "torch.compile": "compiled", "scan": "scan"}


@dataclass(frozen=True)
class Row:
    name: str
    times: Mapping[str, Sequence[float]]  # milliseconds, one figure for each turn
    ways: Mapping[str, str | None]
    limit: float

    def median(self, *keys: str) -> float:
        """Of the fastest of these frameworks."""
        turns = (self.times[key] for key in keys if key in self.times)
        return min(map(statistics.median, turns), default=math.nan)

    @property
    def spread(self) -> float:
        """Half the interquartile range over the median: tfraw's or the fastest peer's, if wider."""
        fastest = min(self.times.keys() & PEERS.keys(), key=self.median, default="tfraw")
        quartiles = (np.percentile(self.times[key], [25, 50, 75]) for key in ("tfraw", fastest))
        return max((upper - lower) / 2 / median for lower, median, upper in quartiles)


def line(row: Row) -> str:
    def cell(key: str) -> str:
        if key not in row.times:
            return "-"
        ways = (f" ({word})" for name, word in _WAYS.items() if name in (row.ways[key] or ""))
        return _figure(row.median(key)) + "".join(ways)

    ours = row.median("tfraw")
    ratios = (f"{row.median(*keys) / ours:.2f}" for keys in (["keras"], PEERS))
    cells = [row.name, *ratios, *map(cell, TITLES), f"±{row.spread:.0%}", f"{row.limit / ours:.0%}"]
    return f"| {' | '.join(cells)} |"


def render(rows: Sequence[Row], gflops: float) -> str:
    headers = [
        "Work",
        "Against Keras",
        "Against the fastest",
        *TITLES.values(),
        "Spread",
        "Of peak",
    ]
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


def write(name: str, text: str) -> None:
    """Replace the table of this name in docs/speed.md."""
    start, end = f"<!-- {name} -->\n", f"\n<!-- end of {name} -->"
    before, _, rest = _PAGE.read_text(encoding="utf-8").partition(start)
    _PAGE.write_text(before + start + text + rest[rest.index(end) :], encoding="utf-8")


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
