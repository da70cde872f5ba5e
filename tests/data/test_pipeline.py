import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfraw.data import pipeline
from tfraw.data.dataset import Split


def order(examples, batch_size, steps, seed=0, first_step=0):
    split = Split(np.arange(examples) * 10, np.arange(examples))
    inputs, targets = map(
        np.concatenate,
        zip(*pipeline.batches(split, batch_size, seed, first_step).take(steps), strict=True),
    )
    assert np.array_equal(inputs, targets * 10)
    return targets


@settings(max_examples=8)
@given(st.integers(1, 30), st.integers(1, 40), st.integers(0, 2**32 - 1))
def test_every_example_comes_once_an_epoch(examples, batch_size, seed):
    epochs = order(examples, batch_size, examples, seed).reshape(batch_size, examples)
    assert (np.sort(epochs) == np.arange(examples)).all()


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    first, second = order(100, 10, 20).reshape(2, 100)
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, order(100, 10, 10, seed=1))
    assert np.array_equal(order(100, 8, 25), [*first, *second])


@settings(max_examples=8)
@given(st.integers(0, 40))
def test_any_step_can_be_the_first(step):
    assert np.array_equal(order(23, 5, 9, first_step=step), order(23, 5, step + 9)[5 * step :])
