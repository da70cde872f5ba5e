import re
import subprocess
import sys

import pytest

from tests.fixtures import MAIN, ROOT

EXAMPLES = ROOT / "examples"
COMMANDS = {
    "assignment.py": [sys.executable, EXAMPLES / "assignment.py", "260"],
    "my_net.py": [*MAIN, f"--model={EXAMPLES / 'my_net.py'}:MyNet", "--epochs=1"],
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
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
