"""Every right answer passes, in whichever form a student writes it."""

import pytest


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("adam", "(1 - 0.999**t) ** 0.5", "tf.sqrt(1 - 0.999**t)"),
        ("lstm_cell", "* cell", "* cell * tf.ones([])"),
        ("cross_entropy", "* log_p", "* log_p * tf.ones([])"),
        ("cross_entropy", "* log_p", "* (logits - tf.reduce_logsumexp(logits, 1, True))"),
    ],
)
def test_other_right_solutions_pass_even_if_written_for_float32(name, old, new, attempt):
    assert attempt(name, old, new) == f"{name}: passed\n"
