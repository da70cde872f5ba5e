"""What the check prints, what it forbids, and what stops it."""

from pathlib import Path

import pytest

from exercises import check
from tests.exercises.solutions import RIGHT

SKELETONS = Path(check.__file__).parent


@pytest.mark.parametrize("name", check.EXERCISES)
def test_the_skeleton_fails_with_a_hint_and_a_right_solution_passes(name, attempt, capsys):
    assert check.main([name]) == 1
    assert "Hint: " in capsys.readouterr().out
    assert attempt(name) == f"{name}: passed\n"
    assert f"[{name}]({name}.py)" in (SKELETONS / "README.md").read_text()


def test_a_failure_shows_a_tiny_case(attempt):
    assert attempt("cross_entropy", "return -", "return ").splitlines()[2:6] == [
        "      logits    [[0, 0, 0], [1, 2, 4]]",
        "      targets   [[1, 0, 0], [0, 1, 0]]",
        "      expected  [1.09861, 2.16985]",
        "      got       [-1.09861, -2.16985]",
    ]


@pytest.mark.parametrize("broken", ["tf.exp(zz)", "tf.exp(z @ z)", "tf.exp(z z)", "tf.nn.elu(z)"])
def test_an_error_names_the_file_and_the_line(broken, attempt, tmp_path):
    printed = attempt("cross_entropy", "tf.exp(z)", broken)
    lines = (tmp_path / "cross_entropy.py").read_text().splitlines()
    ((number, line),) = [(i, line) for i, line in enumerate(lines, 1) if broken in line]
    assert f"exercises/cross_entropy.py, line {number}: {line.strip()}\n" in printed


@pytest.mark.parametrize(
    ("name", "line", "library"),
    [
        ("cross_entropy", "tf.nn.softmax_cross_entropy_with_logits(targets, logits)", "tf.nn"),
        ("cross_entropy", "f = tf.math.log_softmax; f(logits)", "tf.nn"),
        ("cross_entropy", "tf.raw_ops.LogSoftmax(logits=logits)", "tf.nn"),
        ("batch_norm", "tf.nn.moments(x, [0, 1, 2])", "tf.nn"),
        ("pool_backward", "from tensorflow import nn; nn.max_pool(x, 2, 2, 'SAME')", "TensorFlow"),
        ("tape", "import tensorflow as tf; tf.GradientTape()", "TensorFlow"),
        ("adam", "tf.compat.v1.train.AdamOptimizer(rate)", "a ready-made optimizer"),
        ("attention", "from tfraw import ops; ops.attention(keys, keys, keys)", "tfraw's own code"),
    ],
)
def test_a_forbidden_call_fails(name, line, library, attempt):
    printed = attempt(name, "\n", f"\n{line}\n")
    assert f": {line}\n    This calls {library}, which the exercise forbids" in printed


@pytest.mark.parametrize("indent", ["", "    "], ids=["at import", "when called"])
@pytest.mark.parametrize("line", ["import sys; sys.exit()", "raise SystemExit(0)"])
def test_an_exit_fails_its_exercise_and_the_next_is_checked(line, indent, fill_in, capsys):
    path = fill_in("mlp", "")
    path.write_text(f"{path.read_text()}{indent}{line}\n")
    fill_in("tape", RIGHT["tape"])
    assert check.main(["mlp", "tape"]) == 1
    printed = capsys.readouterr().out
    assert printed.startswith("mlp: not yet\n    exercises/mlp.py, line ")
    assert f": {line}\n" in printed
    assert "must not end the program" in printed
    assert printed.endswith("tape: passed\n")


@pytest.mark.parametrize("before", ["pass", "tf.nn.softmax(logits)"])
def test_ctrl_c_stops_the_check_even_after_a_forbidden_call(before, fill_in, capsys):
    fill_in("cross_entropy", f"{before}; raise KeyboardInterrupt")
    fill_in("tape", RIGHT["tape"])
    with pytest.raises(KeyboardInterrupt):
        check.main(["cross_entropy", "tape"])
    assert capsys.readouterr().out == ""
