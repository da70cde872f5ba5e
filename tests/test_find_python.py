"""make finds the right Python, gets it through uv, or says what to install."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.fixtures import ROOT

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows uses uv directly")
VERSION = (ROOT / ".python-version").read_text().strip()
# It finds nothing until it has installed something.
UV = """case "$2" in
  install) echo "/from/uv/$4" > installed;;
  find) read -r path < installed && echo "$path";;
esac"""


@pytest.fixture
def find_python(tmp_path):
    """Run the script on a machine that has only these programs, each a line of shell."""
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci")
    shutil.copy(ROOT / ".python-version", tmp_path)
    (programs := tmp_path / "bin").mkdir()
    for name in ("dirname", "cat", "mkdir", "cp"):
        (programs / name).symlink_to(shutil.which(name))

    def run(scripts):
        for name, script in scripts.items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        command = ["/bin/sh", tmp_path / ".ci/find-python"]
        return subprocess.run(command, env={"PATH": programs}, capture_output=True, text=True)

    return run


def test_an_installed_one_comes_first(find_python):
    ran = find_python({f"python{VERSION}": f'exec "{sys.executable}" "$@"', "uv": UV})
    assert ran.stdout == f"{sys.executable}\n"


def test_uv_installs_it_where_the_name_is_only_a_broken_shim(find_python):
    assert find_python({f"python{VERSION}": "exit 127", "uv": UV}).stdout == f"/from/uv/{VERSION}\n"


def test_pip_fetches_uv(find_python):
    pip = "mkdir -p .uv/bin; cp bin/on-the-index .uv/bin/uv"
    assert find_python({"python3": pip, "on-the-index": UV}).stdout == f"/from/uv/{VERSION}\n"


@pytest.mark.parametrize("programs", [{}, {"python3": "exit 1"}, {"uv": "exit 2"}])
def test_otherwise_it_says_what_to_install(find_python, programs):
    ran = find_python(programs)
    assert (ran.returncode, ran.stdout) == (1, "")
    assert f"needs Python {VERSION}" in ran.stderr


def test_the_package_requires_that_python_alone():
    major, minor = map(int, VERSION.split("."))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == f">={VERSION},<{major}.{minor + 1}"
