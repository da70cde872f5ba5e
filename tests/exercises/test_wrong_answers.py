"""Every wrong answer fails, and a classic mistake gets its own explanation."""

import pytest

from exercises import check
from tests.exercises.solutions import RIGHT

MLP = RIGHT["mlp"].removeprefix("return ")
ADAM_STEP = "rate * mean / (tf.sqrt(square) + 1e-8)"  # `rate` holds both bias corrections
PAPER_STEP = "rate / (1 - 0.999**t) ** 0.5 * mean / tf.sqrt(square / (1 - 0.999**t) + 1e-8)"
MASKED = "scores - 1e30 * tf.cast(later, scores.dtype)"
LOG_P = "z - tf.math.log(tf.reduce_sum(tf.exp(z), 1, keepdims=True))"
SOFTMAX = "tf.exp(z) / tf.reduce_sum(tf.exp(z), 1, keepdims=True)"
ROOT = "tf.sqrt(variance + epsilon)"
SPLIT = "= tf.split(gates, 4, 1)\ncell ="
IN_PLACE = "gradients[name].__iadd__(share) if name in gradients else share"  # what += does

# A piece of the right answer, what takes its place, and a piece of the explanation.
MISTAKES = {
    "mlp": [
        ("tf.nn.relu", "", "A ReLU is missing"),
        (" + b1)", ") @ w2 + b2  #", "A bias is missing"),
        ("tf.nn.relu(rows @ w1 + b1)", "(tf.nn.relu(rows @ w1) + b1)", "before its ReLU"),
        (MLP, f"tf.nn.softmax({MLP})", "probabilities, not logits"),
        (MLP, f"tf.nn.relu({MLP})", "one ReLU too many"),
        ("+ b2", "[..., :1] + b2", "Compare the numbers"),
        ("+ b2", "+ b2 if 0 else ...", "still to be filled in"),
        ("rows @", "hidden @", "still to be filled in"),
        ("rows @", "tf.stop_gradient(rows) @", "hide a step from the tape"),
    ],
    "cross_entropy": [
        ("return -", "return ", "The sign is wrong"),
        ("-tf.reduce_sum", "-tf.reduce_mean", "3 times too small"),
        ("-tf.reduce_sum", "tf.reduce_mean", "The sign is wrong too"),
        ("sum(tf.exp", "mean(tf.exp", "off by -1.099"),
        ("logits, 1, keepdims=True", "logits, 1", "needs keepdims=True"),
        ("log_p, 1)", "log_p, 1, keepdims=True)", "needs no keepdims"),
        ("log_p, 1)", "log_p) / 2", "the mean of the right values"),
        ("log_p, 1)", "log_p)", "the sum of the right values"),
        ("-tf.reduce_sum", "tf.reduce_sum(log_p)  #", "Too much was reduced"),
        ("log_p, 1)", "log_p, 0)", "Check each reduction's axis, and"),
        ("log_p, 1)", "log_p, [])", "A reduction is missing"),
        ("logits - ", "logits  # ", "NaN or an infinity"),
        ("logits, 1, keepdims=True", "logits", "NaN or an infinity"),
        (LOG_P, f"tf.math.log({SOFTMAX})", "log(0)"),
        (LOG_P, f"tf.math.log({SOFTMAX} + 1e-12)", "cut off"),
        (LOG_P, f"tf.math.log(tf.clip_by_value({SOFTMAX}, 1e-7, 1))", "cut off"),
    ],
    "cnn": [
        ("max_pool", "avg_pool", "not its mean"),
        ('2, 2, "SAME"', '2, 2, "VALID"', "VALID padding"),
        ('1, "SAME"', '1, "VALID"', "VALID padding"),
        ("conv2d(x, w,", "conv2d(x, w[::-1, ::-1],", "kernel is flipped"),
        ("tf.reshape(x,", "tf.reshape(tf.transpose(x, [0, 3, 1, 2]),", "channels last"),
        ("return tf.nn.relu", "return ", "A ReLU is missing"),
        ("(tf.nn.relu(tf.nn.conv2d", "((tf.nn.conv2d", "Wrong logits"),
        (" + b)", ")", "A bias is missing"),
        ("return ", "y = ", "It returned NoneType"),
    ],
    "conv_backward": [
        ("kernel, dy[:, i, j])", "kernel[::-1, ::-1], dy[:, i, j])", "kernel is flipped"),
        ("dx[at] +=", "dx[at] =", "overwrites"),
        ("dkernel +=", "dkernel =", "Wrong dkernel"),
        ("dx, dkernel", "dx, dkernel[::-1] * len(x)", "at index"),
        ("dx, dkernel", "dx, dkernel / len(x)", "2 times too small"),
        ("dx, dkernel", "dx, dkernel.T", "it is transposed"),
        ("dx, dkernel", "dx, dkernel[:, ::-1]", "in the wrong places"),
        ("dx[at] +=", "unused =", "Every value is zero"),
        ("dx, dkernel", "dx", "expected one ndarray each: dx, dkernel"),
    ],
    "pool_backward": [
        ("largest * dy", "np.full(largest.shape, 0.25) * dy", "average pooling"),
        ("largest * dy", "np.ones(largest.shape) * dy", "whole window"),
        ("* dy[:, :, None, :, None]", "* 1.0", "multiplied by dy"),
        ("max((2, 4)", "max((0, 2, 4)", "each example and channel has its own"),
        ("max((2, 4)", "max((2, 4, 5)", "each example and channel has its own"),
        ("keepdims=True", "keepdims=True, initial=0", "[[[[-4], [-1]], [[-2], [-3]]]]"),
        (", keepdims=True", "", "needs keepdims=True"),
    ],
    "batch_norm": [
        ("** 2, [0, 1, 2])", "** 2, [0, 1, 2]) / (1 - x.shape[-1] / x.numpy().size)", "n - 1"),
        (ROOT, "(tf.sqrt(variance) + epsilon)", "Epsilon is outside"),
        (ROOT, "(tf.sqrt(variance) + epsilon * tf.ones([]))", "Epsilon is outside"),
        (ROOT, "(variance + epsilon)", "square root is missing"),
        (" + epsilon", "", "Epsilon is missing"),
        (" + epsilon", " + 0 * tf.ones([])", "Epsilon is missing"),
        (" + epsilon", " + 1e-3", "the epsilon that is passed in"),
        ("* gamma + beta", "* gamma", "Wrong y"),
        ("(x, [0, 1, 2])", "(x, 0)", "The shape is [1, 3, 2], not [2]"),
        ("reduce_mean(x", "reduce_sum(x", "3 times too large"),
        ("sqrt(variance", "sqrt(tf.stop_gradient(variance)", "hide a step from the tape"),
    ],
    "adam": [
        (" + 1e-8", "", "Epsilon is missing"),
        ("square) + 1e-8", "square + 1e-8)", "Epsilon is inside"),
        (ADAM_STEP, PAPER_STEP, "Epsilon is inside"),
        ("1e-8", "1e-7", "Wrong change in the weights"),
        ("rate *=", "unused =", "bias correction is missing"),
        ("0.999**t) ** 0.5 / (1 - 0.9**t", "0.999) ** 0.5 / (1 - 0.9", "to the power of t"),
        ("0.1 * gradient", "gradient", "Wrong mean. Every value is 10 times"),
        ("gradient**2", "mean**2", "Wrong square"),
        ("assign_sub", "assign_add", "The sign is wrong"),
        ("weights.assign_sub", "weights = weights - ", "a result never stored"),
    ],
    "lstm_cell": [
        ("cell =", f"forget_gate, input_gate, candidate, output_gate {SPLIT}", "wrong order"),
        ("cell =", f"input_gate, candidate, forget_gate, output_gate {SPLIT}", "wrong order"),
        ("cell =", f"input_gate, forget_gate, output_gate, candidate {SPLIT}", "wrong order"),
        ("tf.tanh(candidate)", "tf.sigmoid(candidate)", "candidate takes a tanh"),
        ("tf.tanh(cell), cell", "cell, cell", "tanh of the new cell"),
        ("cell =", "old = cell\nnew =", "old cell state"),
        ("(forget_gate)", "(forget_gate + 1)", "already holds the bias"),
        (
            "return ",
            "return cell, tf.sigmoid(output_gate) * tf.tanh(cell)  #",
            "hidden state first",
        ),
        ("return ", "return -tf.ones([]) * ", "The sign is wrong"),
    ],
    "tape": [
        ("reversed(records)", "records", "No gradient reached w"),
        ("gradients.get(name, 0) + ", "", "overwrites"),
        ("gradients.get(name, 0) + share", IN_PLACE, "Wrong gradient by w"),
        ("output in gradients", "True", "KeyError: 'unused'"),
        ("backward(gradients[output])", "backward(1.0)", "Wrong gradient by x"),
        (
            "zip(inputs, backward(gradients[output]))",
            "dict(zip(inputs, backward(gradients[output]))).items()",
            "Wrong gradient by x",
        ),
        ("gradients[output]", "gradients.pop(output)", "No gradient reached a"),
        ("return gradients", "return", "expected a dictionary"),
    ],
    "attention": [
        ("1e30", "0", "can see later positions"),
        ("1e30", "20", "too small to outweigh"),
        ("1e30", "1000", "too small to outweigh"),
        (MASKED, "tf.where(later, -100 * tf.ones_like(scores), scores)", "too small to outweigh"),
        (MASKED, "scores * tf.cast(~later, scores.dtype)", "A score of 0"),
        (f"({MASKED})", "(scores) * tf.cast(~later, scores.dtype)", "after the softmax"),
        ("1e30", "float('inf')", "0 * inf"),
        ("cast(later", "cast(tf.transpose(later)", "wrong way round"),
        ("scores.dtype))", "scores.dtype), axis=1)", "wrong axis"),
        ("** 0.5", "** 0", "not divided by sqrt(features)"),
        ("shape[-1] ** 0.5", "shape[1] ** 0.5", "Wrong y"),
        ("(queries, keys,", "(keys, queries,", "queries and the keys are swapped"),
        (", transpose_b=True", "", "to be transposed"),
    ],
}


@pytest.mark.parametrize(
    ("name", "old", "new", "explanation"),
    [(name, *mistake) for name in check.EXERCISES for mistake in MISTAKES[name]],
)
def test_a_wrong_answer_fails_and_is_explained(name, old, new, explanation, attempt):
    printed = attempt(name, old, new)
    assert printed.startswith(f"{name}: not yet\n")
    assert explanation in printed.partition("Hint: ")[0]  # every failure gets the hint


def test_a_tape_that_passes_on_an_unfinished_gradient_fails(submit):
    depth_first = """
        made_by = {output: (inputs, backward) for output, inputs, backward in records}
        def visit(output):
            if output in made_by:
                inputs, backward = made_by.pop(output)
                for name, share in zip(inputs, backward(gradients[output])):
                    gradients[name] = gradients.get(name, 0) + share
                for name in inputs:
                    visit(name)
        visit(loss)
        return gradients"""
    assert "Wrong gradient by x" in submit("tape", depth_first)
