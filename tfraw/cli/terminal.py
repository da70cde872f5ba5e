"""Results go to standard output; progress and warnings go to standard error."""

import dataclasses
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tfraw import startup
from tfraw.errors import TfrawWarning


def set_up(is_the_program: bool) -> None:
    startup.owns_the_process = is_the_program
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # no class name may crash a narrow locale
            stream.reconfigure(errors="backslashreplace")


def printable(text: object, keep: str = "\n") -> str:
    """Text with its control characters spelt out, so that it cannot steer the terminal."""
    if (text := str(text)).isprintable():
        return text
    controls = (c for c in set(text) if not c.isprintable() and c not in keep)
    return text.translate({ord(c): ascii(c)[1:-1] for c in controls})


def describe_score(baseline: float | None, interval: tuple[float, float], examples: int) -> str:
    """A test score's confidence interval, and its baseline."""
    guess = "" if baseline is None else f"; the baseline scores {baseline:#.4g}"
    low, high = (f"{limit:#.4g}" for limit in interval)
    return f"on {examples:,} examples, the score's 95% interval is {low} to {high}{guess}"


def say_trained_on(share: float | None) -> None:
    if share:
        say(f"{100 * share:.3g}% of these examples were trained on, which flatters the score")


def say(text: str = "", end: str = "\n") -> None:
    """Print a result."""
    print(printable(text, keep="\n\t"), end=end, flush=True)


def note(text: str) -> None:
    """Print progress, a warning or an error."""
    print(printable(text), file=sys.stderr, flush=True)


def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    if startup.verbose or issubclass(category, TfrawWarning):
        from tfraw.cli.flags import with_flags

        note(f"warning: {with_flags(str(message))}")


def say_json(document: Any) -> None:
    """Print one JSON document. Dataclasses become objects, arrays lists, and paths strings."""

    def simplified(value: Any) -> Any:
        if hasattr(value, "to_json"):
            return value.to_json()
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return value.tolist() if hasattr(value, "tolist") else os.fspath(value)

    if document is not None:  # a worker other than the chief has no result
        print(json.dumps(document, indent=2, default=simplified), flush=True)


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]], align: str = "") -> None:
    """Print a table. `align` has an l for each left-aligned column; the rest are right-aligned."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header, side in zip(headers, align.ljust(len(headers), "r"), strict=True):
        table.add_column(
            Text(printable(header)), justify="left" if side == "l" else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)  # a pipe gets whole lines
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()), flush=True)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A function that moves a bar with the time left. A pipe gets no bar."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    options: dict[str, Any] = {
        "transient": True,
        "refresh_per_second": 4,
        "redirect_stdout": sys.stdout.isatty(),
    }
    with progress.Progress(*columns, console=Console(stderr=True), **options) as bar:
        task = bar.add_task(printable(label), total=total)

        def move(done: int) -> None:
            if not bar.tasks[0].completed:  # steps before a resume must not count towards the pace
                bar.reset(task, completed=done)
            bar.update(task, completed=done)

        yield move
