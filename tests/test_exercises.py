"""Right solutions pass the exercises' checks, and each usual mistake gets its own explanation."""

import sys
import textwrap
from pathlib import Path

import pytest

import exercises
from exercises import check

# What a student writes below the skeleton's last line, in place of its `return`.
RIGHT = {
    "mlp": "return tf.nn.relu(rows @ w1 + b1) @ w2 + b2",
    "cross_entropy": """
        z = logits - tf.reduce_max(logits, 1, keepdims=True)
        log_p = z - tf.math.log(tf.reduce_sum(tf.exp(z), 1, keepdims=True))
        return -tf.reduce_sum(targets * log_p, 1)""",
    "cnn": """
        for w, b in (w1, b1), (w2, b2):
            x = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(x, w, 1, "SAME") + b), 2, 2, "SAME")
        return tf.nn.relu(tf.reshape(x, [len(x), -1]) @ w3 + b3) @ w4 + b4""",
    "conv_backward": """
        for i, j in np.ndindex(dy.shape[1:3]):
            at = np.s_[:, i : i + rows, j : j + columns]
            dkernel += np.einsum("brwc,bf->rwcf", x[at], dy[:, i, j])
            dx[at] += np.einsum("rwcf,bf->brwc", kernel, dy[:, i, j])
        return dx, dkernel""",
    "pool_backward": """
        windows = x.reshape(len(x), dy.shape[1], 2, dy.shape[2], 2, -1)
        largest = windows == windows.max((2, 4), keepdims=True)
        return (largest * dy[:, :, None, :, None]).reshape(x.shape)""",
    "batch_norm": """
        mean = tf.reduce_mean(x, [0, 1, 2])
        variance = tf.reduce_mean((x - mean) ** 2, [0, 1, 2])
        return (x - mean) / tf.sqrt(variance + epsilon) * gamma + beta, mean, variance""",
    "adam": """
        mean.assign(0.9 * mean + 0.1 * gradient)
        square.assign(0.999 * square + 0.001 * gradient**2)
        rate *= (1 - 0.999**t) ** 0.5 / (1 - 0.9**t)
        weights.assign_sub(rate * mean / (tf.sqrt(square) + 1e-8))""",
    "lstm_cell": """
        cell = tf.sigmoid(forget_gate) * cell + tf.sigmoid(input_gate) * tf.tanh(candidate)
        return tf.nn.sigmoid(output_gate) * tf.tanh(cell), cell""",
    "tape": """
        for output, inputs, backward in reversed(records):
            if output in gradients:
                for name, share in zip(inputs, backward(gradients[output])):
                    gradients[name] = gradients.get(name, 0) + share
        return gradients""",
    "attention": """
        scores = tf.matmul(queries, keys, transpose_b=True) / queries.shape[-1] ** 0.5
        return tf.nn.softmax(scores - 1e30 * tf.cast(later, scores.dtype)) @ values""",
}
IN_PLACE = "gradients[name].__iadd__(share) if name in gradients else share"  # what += does
SKELETONS = Path(exercises.__file__).parent


@pytest.fixture
def attempt(tmp_path, monkeypatch, capsys):
    """Check the right solution with `old` changed to `new`, in a file as a student would."""

    def run(name, old="", new=""):
        body = textwrap.dedent(RIGHT[name])
        assert old in body
        start = (SKELETONS / f"{name}.py").read_text().split("\n    return ")[0]
        body = textwrap.indent(body.replace(old, new, 1), "    ")
        (tmp_path / f"{name}.py").write_text(f"{start}\n{body}\n")
        monkeypatch.setattr(exercises, "__path__", [str(tmp_path)])
        sys.modules.pop(f"exercises.{name}", None)
        status = check.main([name])
        sys.modules.pop(f"exercises.{name}", None)
        printed = capsys.readouterr().out
        assert status == (printed != f"{name}: passed\n")
        return printed

    return run


@pytest.mark.parametrize("name", check.EXERCISES)
def test_the_skeleton_fails_with_a_hint_and_a_right_solution_passes(name, attempt, capsys):
    assert check.main([name]) == 1
    assert "Hint: " in capsys.readouterr().out
    assert attempt(name) == f"{name}: passed\n"
    assert f"[{name}]({name}.py)" in (SKELETONS / "README.md").read_text()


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


@pytest.mark.parametrize(
    ("name", "old", "new", "explanation"),
    [
        ("cross_entropy", "return -", "return ", "The sign is wrong"),
        ("adam", "assign_sub", "assign_add", "The sign is wrong"),
        ("lstm_cell", "return ", "return -tf.ones([]) * ", "The sign is wrong"),
        ("cross_entropy", "-tf.reduce_sum", "-tf.reduce_mean", "3 times too small"),
        ("cross_entropy", "-tf.reduce_sum", "tf.reduce_mean", "The sign is wrong too"),
        ("batch_norm", "reduce_mean(x", "reduce_sum(x", "3 times too large"),
        ("adam", "rate *=", "unused =", "3.162 times the right one"),
        ("cross_entropy", "sum(tf.exp", "mean(tf.exp", "off by -1.099"),
        ("cross_entropy", "logits, 1, keepdims=True", "logits, 1", "needs keepdims=True"),
        ("pool_backward", ", keepdims=True", "", "needs keepdims=True"),
        ("mlp", "+ b2", "[..., :1] + b2", "Compare the numbers"),
        ("cross_entropy", "log_p, 1)", "log_p, 1, keepdims=True)", "needs no keepdims"),
        ("cross_entropy", "log_p, 1)", "log_p) / 2", "the mean of the right values"),
        ("cross_entropy", "log_p, 1)", "log_p)", "the sum of the right values"),
        ("cross_entropy", "-tf.reduce_sum", "tf.reduce_sum(log_p)  #", "Too much was reduced"),
        ("cross_entropy", "log_p, 1)", "log_p, 0)", "Check each reduction's axis against"),
        ("cross_entropy", "log_p, 1)", "log_p, [])", "A reduction is missing"),
        ("cross_entropy", "logits - ", "logits  # ", "NaN or an infinity"),
        ("conv_backward", "dx, dkernel", "dx, dkernel.T", "it is transposed"),
        ("conv_backward", "dx, dkernel", "dx, dkernel[:, ::-1]", "in the wrong places"),
        ("conv_backward", "dx[at] +=", "unused =", "Every value is zero"),
        ("conv_backward", "dx, dkernel", "dx", "expected one ndarray each: dx, dkernel"),
        ("conv_backward", "dx[at] +=", "dx[at] =", "[[[[3], [30], [50]]]]"),
        ("pool_backward", "max((2, 4)", "max((0, 2, 4)", "at index"),
        ("mlp", "+ b2", "+ b2 if 0 else ...", "still to be filled in"),
        ("mlp", "rows @", "hidden @", "still to be filled in"),
        ("cnn", "return ", "y = ", "It returned NoneType"),
        ("mlp", RIGHT["mlp"][7:], f"tf.nn.relu({RIGHT['mlp'][7:]})", "one ReLU too many"),
        ("mlp", "rows @", "tf.stop_gradient(rows) @", "hide a step from the tape"),
        ("batch_norm", " + epsilon", "", "Epsilon is missing"),
        ("attention", "1e30", "0", "can see the later steps"),
        ("attention", "** 0.5", "** 0", "not divided by sqrt(features)"),
        ("attention", ", transpose_b=True", "", "to be transposed"),
        ("tape", "reversed(records)", "records", "No gradient reached w"),
        ("tape", "gradients.get(name, 0) + ", "", "[6, 20]"),
        ("tape", "gradients.get(name, 0) + share", IN_PLACE, "Wrong gradient by w"),
        ("tape", "return gradients", "return", "expected a dictionary"),
    ],
)
def test_a_mistake_is_explained(name, old, new, explanation, attempt):
    assert explanation in attempt(name, old, new)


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
