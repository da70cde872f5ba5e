"""The package is raw: no Keras, no TensorFlow 1, and nothing private to TensorFlow."""

import ast
import re

import pytest

import tfraw
from tests.fixtures import ROOT

FORBIDDEN = re.compile(
    r"\bkeras\b|^(tf|tensorflow)\.(optimizers|losses|metrics|initializers|compat|python|__internal__)\b"
)


def forbidden_names(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            names.append(ast.unparse(node))
    return [name for name in names if FORBIDDEN.search(name)]


def test_the_source_is_free_of_keras():
    files = [ROOT / "main.py", *ROOT.glob("tfraw/**/*.py"), *ROOT.glob("examples/*.py")]
    assert len(files) > 50
    found = {file.name: forbidden_names(file.read_text(encoding="utf-8")) for file in files}
    assert not {name: uses for name, uses in found.items() if uses}


@pytest.mark.parametrize(
    "line",
    [
        "import keras",
        "from tensorflow import keras",
        "tf.losses.mse(a, b)",
        "import tensorflow.compat.v1",
    ],
)
def test_that_check_would_notice(line):
    assert forbidden_names(line)


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(tfraw, name).__doc__ for name in tfraw.__all__)
