"""Install as a stranger would, into a clean environment, and train from another folder.

These tests fetch packages, so they need pip's index.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.fixtures import ROOT


def run(*arguments, cwd):
    ran = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, timeout=1800)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The folder of a new environment's programs."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    yield folder / ("Scripts" if os.name == "nt" else "bin")
    shutil.rmtree(folder)


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)  # by way of the sdist
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    "source", [built_wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"]
)
def test_it_installs_and_trains(scripts, source, tmp_path):
    pip = (scripts / "python", "-m", "pip")
    run(*pip, "uninstall", "--yes", "tfraw", cwd=tmp_path)
    run(*pip, "install", "--no-compile", source(tmp_path), cwd=tmp_path)
    result = json.loads(
        run(
            scripts / "tfraw",
            "--model=cnn",
            "--steps=100",
            "--max_examples=2000",
            "--json",
            cwd=tmp_path,
        )
    )
    assert result["test_accuracy"] > 0.7
    scores = run(
        scripts / "python", "-m", "tfraw", "evaluate", "runs/cnn-1", "--json", cwd=tmp_path
    )
    assert json.loads(scores)["accuracy"] == result["test_accuracy"]
    program = """if True:
        import tfraw, urllib.request
        with tfraw.live("runs/cnn-1") as page:
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            print(fetch(page.url).read(), fetch(page.url + "live.js").read())"""
    page = run(scripts / "python", "-c", program, cwd=tmp_path)
    assert "<canvas" in page
    assert "letDraw" in page
    assert list(scripts.parent.rglob("tfraw/py.typed"))
    assert list(scripts.parent.rglob("tfraw/data/mnist/README.md"))


def test_uv_trains_and_tests_from_a_clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path, cwd=tmp_path)
    uv = (sys.executable, "-m", "uv", "run", "--quiet")
    flags = ("--model=cnn", "--steps=100", "--max_examples=2000", "--json")
    assert json.loads(run(*uv, "main.py", *flags, cwd=tmp_path))["test_accuracy"] > 0.7
    assert " passed" in run(*uv, "pytest", "-k", "test_convolution", cwd=tmp_path)
    assert run("git", "status", "--short", cwd=tmp_path) == ""
    shutil.rmtree(tmp_path / ".venv")
