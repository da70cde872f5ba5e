"""A custom model that would run, and yet learn or score wrongly, is refused before it trains."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import digits
from tfraw import TfrawError, layers, ops

KEY = ops.Key(0)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "book.txt"
    path.write_text("".join(np.random.default_rng(0).choice(list("abcde "), 3000)))
    return tfraw.load_dataset(path, task="next_token", max_length=24)


class LanguageModel(tf.Module):
    """Its branch ends in zeros, so at the start nothing that `mix` does can be seen."""

    def __init__(self, input_shape, classes, mix):
        self.embedding = layers.Embedding(classes, 8, KEY)
        self.causal = layers.Attention(8, 2, KEY, causal=True)
        self.full = layers.Attention(8, 2, KEY)
        self.norm, self.lstm = layers.BatchNorm(8), layers.LSTM(8, 8, KEY, return_sequences=True)
        self.gate = tf.Variable(tf.zeros([8]))
        self.output, self.mix = layers.TimeDistributed(layers.Dense(8, classes, KEY)), mix

    def __call__(self, ids, training=False):
        x = self.embedding(ids)
        return self.output(x + self.gate * self.mix(self, x, training))


def start(model, dataset, tmp_path, **settings):
    return tfraw.Training(tfraw.prepare(tmp_path, model=model, dataset=dataset, **settings))


@pytest.mark.parametrize(
    ("mix", "mode"),
    [
        (lambda self, x, _: self.full(x), "graph"),
        (lambda self, x, _: self.full(x), "eager"),
        (lambda self, x, _: self.lstm(x[:, ::-1])[:, ::-1], "graph"),
        (lambda _, x, __: tf.nn.conv1d(x, tf.ones([3, 8, 8]), 1, "SAME"), "graph"),
        (lambda _, x, __: x - tf.reduce_mean(x, 1, keepdims=True), "graph"),
        (lambda _, x, __: tf.concat([x[:, :13], x[:, 14:15], x[:, 14:]], 1), "graph"),
        (lambda self, x, training: self.norm(x, training), "graph"),
    ],
    ids=["attention", "eager", "backwards", "centred", "mean", "one position", "batch statistics"],
)
def test_a_language_model_may_not_see_later_tokens(text, tmp_path, mix, mode):
    with pytest.raises(TfrawError, match=r"depends on a later token.*causal=True"):
        start(functools.partial(LanguageModel, mix=mix), text, tmp_path, mode=mode)


@pytest.mark.parametrize(
    "mix",
    [
        lambda self, x, _: self.causal(x),
        lambda self, x, _: self.lstm(x),
        lambda _, x, training: tf.nn.dropout(tf.cumsum(x, 1), 0.5 * training),
    ],
    ids=["attention", "lstm", "stateful dropout"],
)
def test_a_causal_one_is_accepted_and_keeps_its_weights(text, tmp_path, mix):
    model = LanguageModel((24,), len(text.preprocessing.classes), mix)
    before = [variable.numpy() for variable in model.variables]
    start(model, text, tmp_path)
    np.testing.assert_equal([variable.numpy() for variable in model.variables], before)


class Classifier(tf.Module):
    def __init__(self, input_shape, classes, middle):
        self.hidden, self.middle = layers.Dense(784, 8, KEY), middle
        self.norm, self.dropout = layers.BatchNorm(8), layers.Dropout(0.5)
        self.block = layers.Sequential(layers.BatchNorm(8))
        self.output = layers.Dense(8, classes, KEY, initializer=layers.initializers.zeros)

    def __call__(self, x, training=False, key=None):
        return self.output(self.middle(self, self.hidden(ops.flatten(x)), training, key))


@pytest.mark.parametrize("mode", ["graph", "eager"])
@pytest.mark.parametrize(
    ("middle", "message"),
    [
        (lambda self, x, *_: self.norm(x), "BatchNorm.*would stay off"),
        (lambda self, x, *_: self.dropout(x), "Dropout.*would stay off"),
        (lambda self, x, t, _: self.block(self.norm(x, t)), "BatchNorm.*would stay off"),
        (lambda self, x, *_: self.norm(x, True), "BatchNorm.*would stay on"),
        (lambda self, x, *_: self.dropout(x, True, KEY), "Dropout.*would stay on"),
        (lambda _, x, *__: tf.nn.dropout(x, 0.1), "random when it evaluates"),
        (lambda _, x, *__: x + tf.random.normal(tf.shape(x), 0, 0.1), "random when it evaluates"),
    ],
)
def test_training_and_evaluation_must_each_have_their_mode(tmp_path, middle, message, mode):
    with pytest.raises(TfrawError, match=message):
        start(functools.partial(Classifier, middle=middle), digits(), tmp_path, mode=mode)


def test_a_model_that_passes_its_mode_on_is_accepted_with_untouched_statistics(tmp_path):
    def middle(self, x, training, key):
        return self.dropout(self.block(self.norm(x, training), training=training), training, key)

    model = Classifier((28, 28, 1), 10, middle)
    start(model, digits(), tmp_path, mode="eager")
    assert model.norm.batches_seen == 0


def test_a_batch_norm_may_be_frozen_on_purpose(tmp_path):
    model = Classifier((28, 28, 1), 10, lambda self, x, *_: self.norm(x))
    model.norm.is_frozen = True
    assert start(model, digits(), tmp_path).settings.model == "<Classifier>"
