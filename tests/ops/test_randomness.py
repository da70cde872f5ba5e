import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.fixtures import ROOT
from tests.ops.checking import SLOW, assert_close, random, randoms, shapes
from tfraw import TfrawError, check_op, ops, reference
from tfraw.ops import Key

keys = st.builds(Key, st.integers(0, 2**32 - 1), st.integers(0, 10**6), st.integers(0, 500))


class TestNoise:
    def test_by_hand(self):
        # Every step of the hash keeps 0 at 0, so seed 0 at step 0 starts with exactly that.
        assert ops.noise([1], Key(seed=0, step=0))[0] == 0

    @given(shapes, keys)
    def test_values(self, shape, key):
        check_op(ops.noise, shape=shape, key=key, reference=reference.noise, skip=SLOW)

    def test_every_check(self):
        check_op(ops.noise, shape=[3, 5], key=Key(7, 3, 2), reference=reference.noise)

    def test_it_is_uniform(self):
        counts, _ = np.histogram(ops.noise([1000, 200], Key(3)), bins=100, range=(0, 1))
        chi_squared = np.sum((counts - 2000) ** 2 / 2000)
        assert 60 < chi_squared < 150  # 99 degrees of freedom; wider than the middle 99.8%

    def test_neighbouring_seeds_steps_layers_and_places_are_unrelated(self):
        size = 100_000
        others = [
            Key(0, 0),
            Key(1, 0),
            Key(0, 1),
            Key(1, 1),
            Key(0).fold(0),
            Key(0).fold(1),
            Key(0, 0, 1),
        ]
        correlations = np.corrcoef([ops.noise([size], key) for key in others]) - np.eye(len(others))
        assert np.abs(correlations).max() < 4 / np.sqrt(size)

    def test_a_replica_draws_its_rows_of_the_global_batch(self):
        assert_close(
            ops.noise([4, 3], Key(5, 9, first_example=6)), ops.noise([10, 3], Key(5, 9))[6:], 0
        )


class TestNormal:
    def test_by_hand(self):
        # Its first uniform number is 0, and so is the radius, sqrt(-2 log(1 - 0)).
        assert ops.normal([1], Key(seed=0, step=0))[0] == 0

    def test_every_check(self):
        check_op(ops.normal, [3, 5], Key(7, 3, 2), reference=reference.normal)

    def test_it_is_gaussian_and_its_neighbours_are_unrelated(self):
        y = ops.normal([100_000], Key(3)).numpy()
        assert stats.kstest(y, "norm").pvalue > 0.01
        assert abs(np.corrcoef(y[1:] ** 2, y[:-1] ** 2)[0, 1]) < 4 / np.sqrt(len(y))

    def test_a_replica_draws_its_rows_of_the_global_batch(self):
        assert_close(ops.normal([4, 3], Key(5, 9, 6)), ops.normal([10, 3], Key(5, 9))[6:])


class TestDropout:
    def test_by_hand(self):
        x, key = tf.constant([[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]]), Key(seed=1)
        is_kept = ops.noise([1, 6], key).numpy() >= 0.5
        assert 0 < is_kept.sum() < 6
        assert_close(ops.dropout(x, 0.5, key), np.where(is_kept, [[2, 4, 6, 8, 10, 12]], 0))

    def test_it_drops_its_rate_and_keeps_the_mean(self):
        y = ops.dropout(tf.ones([500, 400]), 0.2, Key(0)).numpy()
        assert np.mean(y == 0) == pytest.approx(0.2, abs=0.005)
        assert y.mean() == pytest.approx(1, abs=0.005)

    @given(randoms, shapes, st.sampled_from([0.0, 0.1, 0.5, 0.9]), keys)
    def test_values_and_gradients(self, random, shape, rate, key):
        check_op(
            ops.dropout,
            x=random.normal(size=shape),
            rate=rate,
            key=key,
            reference=reference.dropout,
            skip=SLOW,
        )

    @pytest.mark.parametrize("shape", [[3, 5], [50, 1000]], ids=["small", "large enough to fuse"])
    def test_every_check(self, shape):
        check_op(
            ops.dropout,
            x=random(0).normal(size=shape),
            rate=0.3,
            key=Key(7, 3, 2),
            reference=reference.dropout,
        )

    def test_a_rate_of_one_is_refused(self):
        with pytest.raises(TfrawError, match="rate is 1"):
            ops.dropout(tf.ones([2]), 1, Key(0))


@pytest.mark.parametrize("page", ["api.md", "own-networks.md"])
def test_the_pages_that_offer_noise_say_that_it_is_uniform(page):
    lines = (ROOT / "docs" / page).read_text(encoding="utf-8").splitlines()
    (line,) = [line for line in lines if "noise`" in line]
    assert "uniform" in line
