"""Every ```python block of the docs runs. A page's blocks run in order, as one program."""

import re
import subprocess
import sys

import pytest

from tests.fixtures import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("exercises/*.md")]


def program_of(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    )


@pytest.mark.parametrize("page", sorted(filter(program_of, PAGES)), ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path):
    script = tmp_path / "snippets.py"  # a file, because AutoGraph reads a function's source
    script.write_text(program_of(page), encoding="utf-8")
    ran = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=900
    )
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]
