import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.fixtures import MAIN, ROOT

EXAMPLES = ROOT / "examples"
COMMANDS = {
    "assignment.py": [sys.executable, EXAMPLES / "assignment.py", "260"],
    "my_net.py": [*MAIN, f"--model={EXAMPLES / 'my_net.py'}:MyNet", "--epochs=1"],
}


GENERATIVE = {"gan.py", "flow_matching.py"}


@pytest.mark.parametrize("name", sorted(GENERATIVE))
def test_a_generative_example_draws_a_sheet_of_ink_on_black(name, tmp_path):
    source = (EXAMPLES / name).read_text(encoding="utf-8")
    assert len(source.splitlines()) < 120
    (tmp_path / name).write_text(re.sub(r"STEPS = \d+", "STEPS = 300", source), encoding="utf-8")
    ran = subprocess.run([sys.executable, name], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    (path,) = tmp_path.glob("runs/*/samples.png")
    with Image.open(path) as sheet:
        tiles = np.reshape(sheet, [10, 28, -1, 28]).swapaxes(1, 2).reshape(-1, 28, 28) / 255
    assert tiles[:, :2].mean() < 0.1 < 0.15 < tiles[:, 8:20, 8:20].mean()
    assert tiles[:, 8:20, 8:20].std(0).mean() > 0.1  # they differ


@pytest.mark.parametrize("name", sorted({each.name for each in EXAMPLES.glob("*.py")} - GENERATIVE))
def test_the_example_runs_and_learns(name, tmp_path):
    arguments = COMMANDS.get(name, [sys.executable, EXAMPLES / name])
    ran = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert ran.returncode == 0, ran.stderr
    if name == "custom_task.py":
        squared, robust = map(float, re.findall(r"test rmse (\S+)", ran.stdout))
        assert robust < 0.15 < 0.5 < squared
        return
    if name == "fine_tuning.py":
        from_nothing, fine_tuned, _ = map(float, re.findall(r"validation (\S+)", ran.stdout))
        assert fine_tuned > from_nothing > 0.8
        return
    assert float(re.search(r"test accuracy (\S+)\n$", ran.stdout)[1]) > 0.9
