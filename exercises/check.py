"""Check the exercises: python -m exercises.check [NAME...]"""

import importlib
import sys
import textwrap
from dataclasses import replace

import numpy as np

from tfraw import reference, startup
from tfraw.errors import unknown

startup.set_verbose(False)
startup.import_tensorflow()

import tensorflow as tf  # noqa: E402

from tfraw.ops.catalogue import CATALOGUE, Entry  # noqa: E402
from tfraw.study import op_checks  # noqa: E402


def random(**shapes):
    generator = np.random.default_rng(0)
    return {name: generator.normal(size=shape) for name, shape in shapes.items()}


def check_op(entry, function, arguments, backward=True):
    def answered(**inputs):
        outputs = function(**inputs)
        assert all(map(tf.is_tensor, tf.nest.flatten(outputs))), (
            "it must return tensors; fill in each ..."
        )
        return outputs

    entry = replace(entry, function=answered)

    def check(dtype):
        op_checks.check_values(entry, arguments, dtype)
        if backward:
            op_checks.check_backward(entry, arguments, dtype)
        if dtype is np.float64:
            op_checks.check_finite_differences(entry, arguments)

    in_either_type(check)


def in_either_type(check):
    """float64 makes for a sharper check, but an answer that is written for float32 is right too."""
    try:
        check(np.float64)
    except (TypeError, ValueError, tf.errors.InvalidArgumentError):
        check(np.float32)


def check_network(function, arguments):
    def in_numpy(x, **weights):
        layers = list(zip(*[iter(weights.values())] * 2, strict=True))
        for kernel, bias in layers[:-1]:
            if kernel.ndim == 4:
                x = reference.max_pool(reference.relu(reference.conv2d(x, kernel, bias)[0])[0])[0]
            else:
                x = reference.relu(reference.dense(reference.flatten(x)[0], kernel, bias)[0])[0]
        return reference.dense(x, *layers[-1])[0], lambda _: {}

    check_op(
        Entry("the network", function, in_numpy, {}, tuple(arguments)),
        function,
        arguments,
        backward=False,
    )


def check_backward_pass(name, function, arrays, **options):
    """The tape is the oracle for a backward pass in NumPy."""
    entry = CATALOGUE[name]
    outputs, expected = op_checks.run(entry, {**arrays, **options})
    found = tf.nest.flatten(function(*arrays.values(), *op_checks.upstream_for(entry, outputs)))
    op_checks.compare_gradients(
        dict(zip(arrays, found, strict=True)), expected, np.float64, "yours against the tape's"
    )


def mlp(function):
    """The hidden layer is a product, a bias and a ReLU. The logits get no ReLU and no softmax."""
    check_network(function, random(x=[3, 4, 5, 1], w1=[20, 6], b1=[6], w2=[6, 2], b2=[2]))


def cross_entropy(function):
    """Subtract each row's largest logit first. Then log(softmax(z)) = z - log(sum(exp(z)))."""
    for scale in (1, 1000):
        arguments = {"logits": scale * random(z=[5, 3])["z"], "targets": np.eye(3)[[0, 2, 1, 1, 0]]}
        check_op(CATALOGUE["categorical_cross_entropy"], function, arguments)


def cnn(function):
    """Use tf.nn.conv2d and tf.nn.max_pool, add each bias before its ReLU, and flatten before w3."""
    convolutions = {"w1": [5, 5, 1, 2], "b1": [2], "w2": [5, 5, 2, 3], "b2": [3]}
    check_network(
        function, random(x=[2, 8, 12, 1], **convolutions, w3=[18, 7], b3=[7], w4=[7, 4], b4=[4])
    )


def conv_backward(function):
    """Each output is a dense layer on its window. Windows overlap, so add to dx; do not assign."""
    check_backward_pass(
        "conv2d", function, random(x=[2, 5, 7, 3], kernel=[2, 3, 3, 4]), padding="VALID"
    )


def pool_backward(function):
    """Only a window's largest value reached the output, in each example and channel separately."""
    check_backward_pass("max_pool", function, random(x=[2, 4, 6, 3]))


def batch_norm(function):
    """Average over every axis but the channels, divide by n, and put epsilon under the root."""
    check_op(CATALOGUE["batch_norm"], function, random(x=[3, 2, 4, 5], gamma=[5], beta=[5]))


def adam(function):
    """Both means start at zero, so multiply the rate by sqrt(1 - 0.999^t) / (1 - 0.9^t)."""

    def check(dtype):
        values = random(start=[4, 3], gradients=[100, 4, 3]).values()
        start, gradients = (value.astype(dtype) for value in values)
        yours, mean, square, theirs = map(tf.Variable, (start, 0 * start, 0 * start, start))
        oracle = tf.compat.v1.train.AdamOptimizer(0.01)
        for t, gradient in enumerate(tf.constant(gradients), 1):
            function(yours, gradient, mean, square, t, 0.01)
            oracle.apply_gradients([(gradient, theirs)])
            np.testing.assert_allclose(
                yours.numpy(), theirs.numpy(), atol=1e-5, err_msg=f"the weights after step {t}"
            )

    in_either_type(check)


def lstm_cell(function):
    """The gates take a sigmoid. The candidate takes a tanh, and so does the new cell on output."""
    check_op(CATALOGUE["lstm_cell"], function, random(gates=[3, 8], cell=[3, 2]))


# Each check's docstring is its hint.
CHECKS = {
    check.__name__: check
    for check in (
        mlp,
        cross_entropy,
        cnn,
        conv_backward,
        pool_backward,
        batch_norm,
        adam,
        lstm_cell,
    )
}


def main(names):
    if strangers := [name for name in names if name not in CHECKS]:
        return str(unknown("exercise", strangers[0], CHECKS))
    failures = 0
    for name in names or CHECKS:
        try:
            CHECKS[name](getattr(importlib.import_module(f"exercises.{name}"), name))
        except Exception as error:
            failures += 1
            details = "\n".join(str(error).strip().splitlines()[:8])
            print(f"{name}: not yet ({type(error).__name__})\n{textwrap.indent(details, '    ')}")
            print(f"    Hint: {CHECKS[name].__doc__}")
        else:
            print(f"{name}: passed")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
