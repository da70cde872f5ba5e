import inspect
import re
from pathlib import Path

import pytest

from tfraw import check_op, ops, reference
from tfraw.ops.catalogue import CATALOGUE
from tfraw.study.check_op import CHECKS

each_entry = pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)


def test_every_op_is_in_the_catalogue_and_has_a_twin():
    public = {name for name, value in vars(ops).items() if inspect.isfunction(value)}
    assert public == set(CATALOGUE) == set(reference.__all__) == set(ops.__all__) - {"Key"}


@each_entry
def test_the_example_is_right_and_the_equation_is_one(entry):
    others = set(CHECKS) - {"values", "backward"}
    numpy = lambda **arguments: entry.run_reference(arguments)  # noqa: E731
    check_op(entry.function, **entry.example, reference=numpy, skip=others)
    assert " = " in entry.equation


@each_entry
def test_the_op_has_tests_of_its_own(entry):
    module = entry.function.__module__.rpartition(".")[2]
    tests = Path(__file__).with_name(f"test_{module}.py").read_text(encoding="utf-8")
    assert re.search(rf"ops\.{entry.name}\(", tests), "no example worked by hand"
