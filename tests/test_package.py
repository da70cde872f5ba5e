"""The package is raw: no Keras, no TensorFlow 1, and nothing private to TensorFlow."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tfraw.models
import tfraw.optimizers
import tfraw.tasks
from tests.fixtures import MAIN, ROOT

FORBIDDEN = re.compile(
    r"\bkeras\b|^(tf|tensorflow)\.(optimizers|losses|metrics|initializers|compat|python|__internal__)\b"
    r"|(?<!^self)(?<!^os)\._(?!replace$)[a-z]\w*$|\.inference_fn\b"  # private attributes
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
    found = {file: forbidden_names(file.read_text(encoding="utf-8")) for file in files}
    assert not {name: uses for name, uses in found.items() if uses}


@pytest.mark.parametrize(
    "line",
    [
        "import keras",
        "from tensorflow import keras",
        "tf.losses.mse(a, b)",
        "import tensorflow.compat.v1",
        "graph._nodes_by_id",
        "concrete.inference_fn.call_flat",
    ],
)
def test_that_check_would_notice(line):
    assert forbidden_names(line)


def test_every_public_name_loads_and_is_documented():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    for package in (tfraw, tfraw.ops, tfraw.layers, tfraw.models, tfraw.optimizers, tfraw.tasks):
        for name in package.__all__:
            assert getattr(package, name) is not None
            assert re.search(rf"[`(.]{name}\b", page), name


def test_preparing_a_run_needs_no_tensorflow():
    script = "import sys, tfraw; tfraw.prepare(model='mlp'); sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_the_architecture_page_lists_every_file_on_the_way_to_conv2d(tmp_path):
    script = f"""if True:
        import os, runpy, sys, traceback, tfraw, tensorflow as tf
        def conv2d(*arguments, original=tf.nn.conv2d):
            frames = traceback.extract_stack()
            if any(frame.name == "train_step" for frame in frames):
                print(*(frame.filename for frame in frames), sep="\\n", flush=True)
                os._exit(0)
            return original(*arguments)
        tf.nn.conv2d = conv2d
        tf.config.set_visible_devices([], "GPU")
        sys.argv[1:] = ["--model=cnn", "--max_examples=100"]
        runpy.run_path({MAIN[1]!r}, run_name="__main__")"""
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    paths = [Path(line) for line in ran.stdout.splitlines()]
    ours = [path for path in paths if path == ROOT / "main.py" or ROOT / "tfraw" in path.parents]
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \d+ \| \[.*?\]\(\.\./(.*?)\)", page, re.M)
    assert [ROOT / name for name in listed] == ours, ran.stderr
