import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.ops.checking import assert_close, random
from tfraw import TfrawError, layers, ops
from tfraw.layers import initializers
from tfraw.ops import Key

SEQUENCES = np.float32(random(0).normal(size=[3, 6, 4]))


class TestInitializers:
    def test_truncated_normal_stays_within_two_deviations(self):
        draws = initializers.truncated_normal([300, 300], Key(0)).numpy()
        assert 0.199 < np.abs(draws).max() <= 0.2
        assert draws.std() == pytest.approx(0.08796, rel=0.01)

    @pytest.mark.parametrize(
        ("name", "variance"), [("glorot_uniform", 2 / (25 * 96)), ("he_normal", 2 / (25 * 32))]
    )
    def test_a_kernels_variance_counts_its_window(self, name, variance):
        assert np.var(getattr(initializers, name)([5, 5, 32, 64], Key(0))) == pytest.approx(
            variance, rel=0.03
        )

    def test_orthogonal(self):
        wide = initializers.orthogonal([5, 20], Key(0)).numpy()
        assert_close(wide @ wide.T, np.eye(5))

    def test_only_the_key_decides(self):
        first, again, other = (initializers.glorot_uniform([4, 4], Key(seed)) for seed in (1, 1, 2))
        assert np.array_equal(first, again)
        assert not np.array_equal(first, other)


class TestAgainstKeras:
    @pytest.mark.parametrize(
        ("ours", "theirs"), [(layers.LSTM, keras.layers.LSTM), (layers.RNN, keras.layers.SimpleRNN)]
    )
    @pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask:UserWarning:keras")
    def test_recurrent(self, ours, theirs):
        layer = ours(4, 5, Key(0), return_sequences=True, return_state=True)
        oracle = theirs(5, return_sequences=True, return_state=True)
        oracle.build(SEQUENCES.shape)
        oracle.set_weights([layer.kernel, layer.recurrent_kernel, layer.bias])
        start = tuple(
            tf.constant(np.float32(random(1).normal(size=[len(layer.state_names), 3, 5])))
        )
        lengths = np.array([6, 2, 4])
        mask = np.arange(6) < lengths[:, None]

        outputs, state = layer(SEQUENCES, lengths, start)
        expected, *expected_state = oracle(
            SEQUENCES, initial_state=list(start), mask=tf.constant(mask)
        )
        assert_close(outputs, expected * mask[..., None])
        assert_close(state, expected_state)

    def test_embedding(self):
        layer, ids = layers.Embedding(7, 3, Key(0)), np.array([[6, 0, 6]])
        oracle = keras.layers.Embedding(7, 3, weights=[layer.table.numpy()])
        assert_close(layer(ids), oracle(ids))

    def test_time_distributed(self):
        layer = layers.TimeDistributed(
            layers.Dense(4, 2, Key(0), bias_initializer=initializers.ones)
        )
        oracle = keras.layers.TimeDistributed(keras.layers.Dense(2))
        oracle.build(SEQUENCES.shape)
        oracle.set_weights([layer.layer.kernel, layer.layer.bias])
        assert_close(layer(SEQUENCES), oracle(SEQUENCES))

    @pytest.mark.parametrize(
        "options",
        [{}, {"axis": 1, "epsilon": 0.1}, {"center": False, "scale": False, "momentum": 0.5}],
        ids=str,
    )
    def test_batch_norm_once_it_is_warm(self, options):
        layer = layers.BatchNorm(SEQUENCES.shape[options.get("axis", -1)], **options)
        layer.batches_seen.assign(10_000)
        oracle = keras.layers.BatchNormalization(**options)
        assert_close(layer(SEQUENCES, training=True), oracle(SEQUENCES, training=True))
        assert_close(layer(SEQUENCES), oracle(SEQUENCES))
        assert len(layer.trainable_variables) == len(oracle.trainable_weights)


class TestRecurrent:
    def test_the_forget_bias_starts_at_one(self):
        assert_close(layers.LSTM(3, 2, Key(0)).bias, [0, 0, 1, 1, 0, 0, 0, 0])

    def test_the_last_output_is_that_of_each_sequences_own_end(self):
        layer = layers.LSTM(4, 5, Key(0))
        assert_close(layer(SEQUENCES, lengths=[6, 2, 4])[1], layer(SEQUENCES[1:2, :2])[0])

    def test_carrying_the_state_equals_reading_in_one_go(self):
        layer = layers.LSTM(4, 5, Key(0), return_state=True)
        _, state = layer(SEQUENCES[:, :2])
        assert_close(layer(SEQUENCES[:, 2:], state=state)[0], layer(SEQUENCES)[0])


class TestBatchNorm:
    def test_the_first_batch_replaces_the_starting_statistics(self):
        layer = layers.BatchNorm(4, moving_mean_initializer=initializers.constant(7.0))
        assert_close(layer.moving_mean, [7] * 4)
        assert_close(layer(100 + SEQUENCES, training=True), layer(100 + SEQUENCES), 1e-4)

    def test_initializers_regularizers_and_constraints(self):
        layer = layers.BatchNorm(
            2,
            gamma_initializer=initializers.constant(3.0),
            beta_initializer=initializers.constant(-1.0),
            moving_variance_initializer=initializers.constant(4.0),
            gamma_regularizer=ops.l2_penalty,
            beta_regularizer=ops.l1_penalty,
            beta_constraint=tf.nn.relu,
            epsilon=0.0,
        )
        assert_close(layer(tf.constant([[2.0, 4.0]])), [[2, 5]])
        assert_close(layer.penalty(), 0.01 * 18 + 0.01 * 2)
        assert layer.beta.constraint is tf.nn.relu


def test_dropout_needs_a_key_only_while_training():
    assert layers.Dropout(0.5)(SEQUENCES) is SEQUENCES
    with pytest.raises(TfrawError, match="needs a key"):
        layers.Dropout(0.5)(SEQUENCES, training=True)


def test_lambda_passes_on_what_its_function_takes():
    layer = layers.Lambda(lambda x, training, power: x**power if training else x, power=2)
    assert layer(3, training=True, key=Key(0)) == 9


def test_variables_are_named_by_path_in_the_order_they_were_made():
    model = tf.Module()
    model.stem = layers.Dense(1, 1, Key(0))
    model.blocks = [layers.Embedding(1, 1, Key(0)), {"gain": tf.Variable(1.0)}, model.stem]
    names = ["stem/kernel", "stem/bias", "blocks/0/table", "blocks/1/gain"]
    assert list(layers.named_variables(model)) == names


def test_containers_compute_what_they_say_and_give_each_layer_its_own_key():
    dense, x = layers.Dense(4, 4, Key(0)), tf.constant(random(0).normal(size=[3, 4]), tf.float32)
    model = layers.Sequential(lambda x: 2 * x, block=layers.Residual(dense, ops.relu))
    assert_close(model(x), 2 * x + np.maximum(2 * x @ dense.kernel, 0))
    assert list(layers.named_variables(model)) == ["block/layer1/kernel", "block/layer1/bias"]
    twice = layers.Sequential(layers.Dropout(0.5), layers.Dropout(0.5))
    assert np.mean(twice(tf.ones([1, 4000]), True, Key(0)) > 0) == pytest.approx(0.25, abs=0.03)


def test_a_residual_never_broadcasts():
    with pytest.raises(TfrawError, match=r"input, \[3, 4\], to its output, \[3, 1\]"):
        layers.Residual(layers.Dense(4, 1, Key(0)))(tf.ones([3, 4]))
