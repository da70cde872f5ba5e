"""Small data sets, and ways to run tfraw, that many tests share."""

import functools
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import tfraw
from tfraw import cli

ROOT = Path(__file__).parents[1]
MAIN = [sys.executable, str(ROOT / "main.py")]
# For tests that read many kinds of data on their way to something else.
EXPECTS_DATA_NOTES = pytest.mark.filterwarnings("ignore:in the data:tfraw.errors.TfrawWarning")


@functools.cache
def mnist():
    return tfraw.load_dataset("mnist")


@functools.cache
def digits():
    """A slice of MNIST whose sizes no batch size divides."""
    full = mnist()
    return replace(
        full,
        train=full.train.sample(1003),
        validation=full.validation.sample(211),
        test=full.test.sample(307),
    )


def weights_of(run, model=None):
    return {name: v.numpy() for name, v in tfraw.open_run(run, model).network.variables.items()}


def assert_same_weights(run, other, model=None):
    np.testing.assert_equal(weights_of(run, model), weights_of(other, model))


def in_a_process(*arguments, **options):
    """Run main.py as a user does."""
    return subprocess.run(
        [*MAIN, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = cli.main([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def mlp_run(tmp_path_factory):
    """A finished run on the packaged MNIST. Tests must not change it."""
    folder = tmp_path_factory.mktemp("mlp") / "run"
    tfraw.train(folder, model="mlp", hidden=32, steps=300, validate_every=100, mode="graph")
    return folder
