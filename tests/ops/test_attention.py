import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.ops.checking import SLOW, assert_close, random, randoms
from tfraw import TfrawError, check_op, ops, reference

heads, steps = st.integers(1, 3), st.integers(1, 4)


def arguments(random, time=4, heads=2):
    values = random.normal(size=[3, 2, time, 2 * heads])
    return {**dict(zip(("queries", "keys", "values"), values, strict=True)), "heads": heads}


def first_two_steps(inputs, **masks):
    """Their outputs, and the gradients of the sum of those."""
    tensors = [tf.constant(each) for each in inputs]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        y = ops.attention(*tensors, heads=2, **masks)[:, :2]
    return [y, *tape.gradient(y, tensors)]


class TestAttention:
    def test_by_hand(self):
        keys, values = tf.constant([[[0.0], [math.log(3)]]]), tf.constant([[[4.0], [8.0]]])
        # The weights are 1/4 and 3/4, unless the first step may see only itself.
        assert_close(ops.attention(tf.ones([1, 2, 1]), keys, values), [[[7], [7]]])
        assert_close(ops.attention(tf.ones([1, 2, 1]), keys, values, causal=True), [[[4], [7]]])

    @given(randoms, steps, heads, st.booleans(), st.booleans())
    def test_values_and_gradients(self, random, time, heads, causal, is_padded):
        lengths = {"lengths": random.integers(0, time + 1, size=2)} if is_padded else {}
        check_op(
            ops.attention,
            **arguments(random, time, heads),
            causal=causal,
            **lengths,
            reference=reference.attention,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.attention,
            **arguments(random(0)),
            causal=True,
            lengths=np.array([0, 3]),
            reference=reference.attention,
        )

    @pytest.mark.parametrize("masks", [{"causal": True}, {"lengths": np.array([2, 2])}])
    def test_neither_the_future_nor_padding_changes_an_output_or_a_gradient(self, masks):
        inputs = random(0).normal(size=[3, 2, 4, 4])
        changed = np.where(np.arange(4)[:, None] < 2, inputs, 100 * inputs + 7)
        pairs = zip(
            first_two_steps(inputs, **masks), first_two_steps(changed, **masks), strict=True
        )
        assert all(np.array_equal(*pair) for pair in pairs)

    @given(random=randoms, time=steps, key_heads=heads, group=heads)
    def test_grouped_queries(self, random, time, key_heads, group):
        queries = random.normal(size=[2, time, 2 * key_heads * group])
        keys, values = (random.normal(size=[2, time, size * key_heads]) for size in (2, 3))
        options = {"heads": key_heads * group, "key_heads": key_heads, "causal": True, "skip": SLOW}
        check_op(ops.attention, queries, keys, values, **options, reference=reference.attention)

    def test_neighbouring_query_heads_share_their_values(self):
        values = tf.constant([[[1.0, 2.0]]])
        y = ops.attention(tf.ones([1, 1, 4]), tf.ones([1, 1, 2]), values, heads=4, key_heads=2)
        assert_close(y, [[[1, 1, 2, 2]]])

    def test_a_step_that_sees_nothing_gives_zeros(self):
        results = first_two_steps(random(0).normal(size=[3, 1, 4, 4]), lengths=np.array([0]))
        assert [np.count_nonzero(each) for each in results] == [0, 0, 0, 0]

    def test_the_heads_must_share_the_features_evenly(self):
        with pytest.raises(TfrawError, match="3 heads need a multiple of 3 features, not 4"):
            ops.attention(*tf.ones([3, 1, 2, 4]), heads=3)


class TestRotary:
    def test_by_hand(self):
        y = ops.rotary(tf.constant([[[1.0, 0.0]] * 3]))
        assert_close(y, [[[math.cos(t), math.sin(t)] for t in range(3)]])

    @given(randoms, steps, heads, st.integers(0, 1000))
    def test_values_and_gradients(self, random, time, heads, start):
        check_op(
            ops.rotary,
            x=random.normal(size=[2, time, 4 * heads]),
            heads=heads,
            start=start,
            reference=reference.rotary,
            skip=SLOW,
        )

    def test_every_check(self):
        check_op(
            ops.rotary, x=random(0).normal(size=[2, 3, 8]), heads=2, reference=reference.rotary
        )

    def test_the_base_slows_the_later_pairs(self):
        x = np.tile([0.0, 1.0, 0.0, 0.0], [1, 2, 1])  # the second pair turns by base^-0.5
        assert_close(ops.rotary(x, base=100)[0, 1], [0, math.cos(0.1), 0, math.sin(0.1)])
        check_op(ops.rotary, x, base=100, reference=reference.rotary, skip=SLOW)

    @given(randoms, st.integers(1, 10_000_000))
    def test_products_depend_only_on_distance(self, random, start):
        q, k = tf.constant(random.normal(size=[2, 1, 4, 8]), tf.float32)
        near, far = (
            tf.matmul(ops.rotary(q, start=at), ops.rotary(k, start=at), transpose_b=True)
            for at in (0, start)
        )
        assert_close(far, near)
