"""Every wrong answer fails, and a classic mistake gets its own explanation."""

import pytest

from tests.exercises.solutions import RIGHT

IN_PLACE = "gradients[name].__iadd__(share) if name in gradients else share"  # what += does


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
