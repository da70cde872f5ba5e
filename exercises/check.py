"""Check the exercises: python -m exercises.check [NAME...]"""

import importlib
import sys
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfraw import startup
from tfraw.errors import unknown

startup.set_verbose(False)
startup.import_tensorflow()

import tensorflow as tf  # noqa: E402

import exercises  # noqa: E402
from exercises.checker import mistakes, rules  # noqa: E402
from exercises.checker.cases import EXERCISES, Exercise  # noqa: E402
from exercises.checker.runners import Case, Function, Results, Wrong  # noqa: E402
from tfraw.study.checks import causes  # noqa: E402

TOLERANCE: dict[type, float] = {np.float64: 1e-5, np.float32: 2e-4}
READABLE = 16  # the most values of one array that are worth printing


def check(exercise: Exercise, function: Function) -> None:
    """Raise `Wrong` for the first result that differs from the nearest right answer's."""
    function = rules.guarded(function, exercise.forbidden)
    # float64 makes for a sharper check, but an answer that is written for float32 is right too.
    dtype: type = np.float64
    try:
        found = [exercise.run(function, case, dtype) for case in exercise.cases]
    except TypeError, ValueError, tf.errors.InvalidArgumentError:
        dtype = np.float32
        found = [exercise.run(function, case, dtype) for case in exercise.cases]
    differences = [compare(exercise, answer, found, TOLERANCE[dtype]) for answer in exercise.right]
    if nearest := min(differences, key=len):
        # A wrong value makes its gradients wrong too, so the values of every case come first.
        case, name, got, expected = min(nearest, key=lambda each: each[1].startswith("tape's"))
        cause = diagnose(exercise, case, name, got, expected)
        raise Wrong(f"Wrong {name}. {cause}\n{show(case, got, expected)}")


def compare(
    exercise: Exercise, answer: Function, found: list[Results], tolerance: float
) -> list[tuple[Case, str, np.ndarray, np.ndarray]]:
    """Each result that is not this answer's: its case, its name, its value and the answer's."""
    return [
        (case, name, results[name], expected)
        for case, results in zip(exercise.cases, found, strict=True)
        for name, expected in exercise.run(answer, case, np.float64).items()
        if not mistakes.close(results[name], expected, tolerance)
    ]


def diagnose(
    exercise: Exercise, case: Case, name: str, got: np.ndarray, expected: np.ndarray
) -> str:
    if name.startswith("tape's") and np.isfinite(got).all():
        return "The values are right. Does .numpy() or tf.stop_gradient hide a step from the tape?"
    for description, answer in exercise.wrong:
        mistaken = exercise.run(answer, case, np.float64)[name]
        if mistakes.close(got, mistaken, TOLERANCE[np.float64]):
            return description
    return causes.from_numbers(got, expected) or "Compare the numbers."


def show(case: Case, got: np.ndarray, expected: np.ndarray) -> str:
    """The whole case if it is small, and otherwise its shapes and its worst value."""
    inputs = {name: text(value) for name, value in case.items()}
    if got.shape == expected.shape and got.size > READABLE:
        worst = np.unravel_index(np.abs(got - expected).argmax(), got.shape)
        inputs["at index"] = str([int(i) for i in worst])
        got, expected = np.asarray(got[worst]), np.asarray(expected[worst])
    rows = inputs | {"expected": text(expected), "got": text(got)}
    width = max(map(len, rows))
    return "\n".join(f"  {name:{width}}  {value}" for name, value in rows.items())


def text(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return "; ".join(value) if isinstance(value, list) else str(value)
    if value.size > READABLE:
        return f"an array of shape {list(value.shape)}"
    written = np.array2string(value, separator=", ", formatter={"float": "{:.6g}".format})
    return " ".join(written.split())


def describe(error: BaseException, name: str) -> str:
    """The student's last line before the error, the error itself, and its likely cause."""
    if isinstance(error, Wrong):
        return str(error)
    stack = traceback.extract_tb(error.__traceback__)
    message = "\n".join(f"{type(error).__name__}: {error}".strip().splitlines()[:8])
    if isinstance(error, rules.Forbidden):
        stack, message = error.stack, str(error)
    elif isinstance(error, SyntaxError):  # the file never ran, so it is not in the traceback
        stack.append(
            traceback.FrameSummary(error.filename or "", error.lineno, "", line=error.text)
        )
    files = [Path(folder, f"{name}.py") for folder in exercises.__path__]
    places = [
        f"exercises/{name}.py, line {frame.lineno}: {frame.line}"
        for frame in stack
        if Path(frame.filename) in files
    ]
    return "\n".join(filter(None, [*places[-1:], message, mistakes.from_error(error)]))


def main(names: Sequence[str]) -> int | str:
    if strangers := [name for name in names if name not in EXERCISES]:
        return str(unknown("exercise", strangers[0], EXERCISES))
    failures = 0
    for name in names or EXERCISES:
        try:
            check(EXERCISES[name], getattr(importlib.import_module(f"exercises.{name}"), name))
        except (Exception, SystemExit) as error:  # all but Ctrl-C
            failures += 1
            details = f"{describe(error, name)}\nHint: {EXERCISES[name].hint}"
            print(f"{name}: not yet\n{textwrap.indent(details, '    ')}")
        else:
            print(f"{name}: passed")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
