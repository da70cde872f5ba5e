import keras
import pytest

from tests.ops.checking import assert_close
from tfraw.optimizers.schedules import schedule


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("constant", {}, [1, 1, 1, 1]),
        ("constant", {"warmup_steps": 4}, [0.25, 0.5, 0.75, 1, 1, 1]),
        ("constant", {"decay": 0.5}, [1, 2 / 3, 1 / 2, 2 / 5]),
        ("step", {}, [1, 1, 1, 1, 0.1, 0.1, 0.01, 0.01]),
        ("cosine", {}, [1, 0.75, 0.25]),
        ("one_cycle", {}, [0.5, 1, 1, 0.933013, 0.75, 0.5, 0.25, 0.066987]),
        ("triangular", {"warmup_steps": 2}, [0.5, 1, 1, 0.75, 0.5, 0.25]),
    ],
)
def test_by_hand(name, options, expected):
    rate = schedule(name, peak=1.0, steps=len(expected), **options)
    assert_close([rate(step) for step in range(len(expected))], expected)


def test_cosine_is_that_of_keras():
    ours, theirs = schedule("cosine", 0.3, 50), keras.optimizers.schedules.CosineDecay(0.3, 50)
    assert_close([ours(step) for step in range(50)], [theirs(step) for step in range(50)])
