import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tfraw import ops, reference
from tfraw.ops.catalogue import CATALOGUE
from tfraw.study import op_checks

each_entry = pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)


def test_every_op_is_in_the_catalogue_and_has_a_twin():
    public = {name for name, value in vars(ops).items() if inspect.isfunction(value)}
    assert public == set(CATALOGUE) == set(reference.__all__) == set(ops.__all__) - {"Key"}


@each_entry
def test_the_example_is_right_and_the_equation_is_one(entry):
    op_checks.check_values(entry, entry.example)
    op_checks.check_backward(entry, entry.example)
    assert " = " in entry.equation


@each_entry
def test_the_op_has_tests_of_its_own(entry):
    module = entry.function.__module__.rpartition(".")[2]
    tests = Path(__file__).with_name(f"test_{module}.py").read_text(encoding="utf-8")
    assert re.search(rf"ops\.{entry.name}\(", tests), "no example worked by hand"


def flipped_kernel(x, kernel, **options):
    return ops.conv2d(x, kernel[::-1, ::-1], **options)


def forgotten_bias_gradient(x, kernel, bias):
    return ops.dense(x, kernel, tf.stop_gradient(bias))


def swapped_gates(gates, cell):
    i, f, c, o = tf.split(gates, 4, axis=-1)
    return ops.lstm_cell(tf.concat([f, i, c, o], axis=-1), cell)


def unbiased_variance(x, gamma, beta):
    _, mean, variance = ops.batch_norm(x, gamma, beta)
    variance *= len(x) / (len(x) - 1)
    return ops.normalize(x, mean, variance, gamma, beta), mean, variance


@pytest.mark.parametrize(
    ("name", "fault", "check"),
    [
        ("conv2d", flipped_kernel, op_checks.check_values),
        ("dense", forgotten_bias_gradient, op_checks.check_backward),
        ("dense", forgotten_bias_gradient, op_checks.check_finite_differences),
        ("lstm_cell", swapped_gates, op_checks.check_values),
        ("batch_norm", unbiased_variance, op_checks.check_values),
        ("relu", lambda x: x * np.nan, op_checks.check_modes),
        ("relu", lambda x: x if tf.executing_eagerly() else -x, op_checks.check_modes),
    ],
)
def test_the_checks_catch_a_planted_fault(name, fault, check):
    with pytest.raises(AssertionError):
        check(replace(CATALOGUE[name], function=fault), CATALOGUE[name].example)
