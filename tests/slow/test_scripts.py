"""A user's script, and a user's edit to tfraw, each in processes of their own."""

import json
import shutil
import subprocess
import sys

from tests.fixtures import ROOT
from tests.models.test_custom import ANNOTATED


def test_a_script_compares_a_model_with_such_annotations_and_a_dataclass(tmp_path):
    (tmp_path / "typed.py").write_text(ANNOTATED)
    first, again = (
        subprocess.run([sys.executable, "typed.py"], cwd=tmp_path, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout.startswith("[3190, 3190] runs"), first.stderr
    assert again.stdout == first.stdout  # the same folder


def test_an_edit_to_adams_file_changes_the_default_run(tmp_path):
    shutil.copytree(ROOT / "tfraw", tmp_path / "tfraw")
    shutil.copy(ROOT / "main.py", tmp_path)

    def result(*flags):
        command = [sys.executable, "main.py", "--model=cnn", "--steps=60", "--max_examples=1000"]
        return json.loads(subprocess.check_output([*command, *flags, "--json"], cwd=tmp_path))

    assert result()["test_accuracy"] > 0.7
    rules = tmp_path / "tfraw/optimizers/rules.py"
    rules.write_text(rules.read_text().replace("assign_sub(rate * corr", "assign_add(rate * corr"))
    default, plain = result(), result("--plain")
    assert default["test_accuracy"] < 0.2
    assert abs(default["test_loss"] / plain["test_loss"] - 1) < 1e-3
