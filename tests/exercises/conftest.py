"""Check answers as a student does: in files, through the command's `main`."""

import sys
import textwrap
from pathlib import Path

import pytest

import exercises
from exercises import check
from tests.exercises.solutions import RIGHT

SKELETONS = Path(exercises.__file__).parent


@pytest.fixture
def fill_in(tmp_path, monkeypatch):
    """Write a copy of a skeleton that ends in `body`, where the check will find it."""

    def write(name, body):
        start = (SKELETONS / f"{name}.py").read_text().split("\n    return ")[0]
        path = tmp_path / f"{name}.py"
        path.write_text(f"{start}\n{textwrap.indent(textwrap.dedent(body), '    ')}\n")
        monkeypatch.setattr(exercises, "__path__", [str(tmp_path)])
        sys.modules.pop(f"exercises.{name}", None)
        return path

    yield write
    for name in check.EXERCISES:
        sys.modules.pop(f"exercises.{name}", None)


@pytest.fixture
def submit(fill_in, capsys):
    """Check an answer, and return what the check printed."""

    def run(name, body):
        fill_in(name, body)
        status = check.main([name])
        printed = capsys.readouterr().out
        assert status == (printed != f"{name}: passed\n")
        return printed

    return run


@pytest.fixture
def attempt(submit):
    """Check the right answer with its first `old` changed to `new`."""

    def run(name, old="", new=""):
        body = textwrap.dedent(RIGHT[name])
        assert old in body
        return submit(name, body.replace(old, new, 1))

    return run
