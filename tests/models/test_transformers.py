import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.ops.checking import assert_close, random
from tfraw import TfrawError, ops
from tfraw.models import GPT, Stack
from tfraw.models.key_value_cache import KeyValueCache


def drawn_gpt(blocks):
    model, draw = GPT((6,), 9, hidden=8, blocks=blocks, heads=2), random(0)
    for variable in model.variables:  # a new block's zeros would hide any fault
        variable.assign(draw.normal(size=variable.shape))
    return model, tf.constant(draw.integers(0, 9, size=[1, 15]), tf.int32)


def step_by_step(model, ids, prompt=1):
    caches, steps = [KeyValueCache.empty(6, 8)] * len(model.blocks), []
    for new in tf.split(ids, [prompt] + [1] * (ids.shape[1] - prompt), axis=1):
        x = model.embed(new)
        for n, block in enumerate(model.blocks):
            x, caches[n] = block(x, caches[n])
        steps.append(model.head(x))
    return tf.concat(steps, axis=1)


@pytest.mark.parametrize("prompt", [1, 4])
def test_the_cache_changes_nothing_within_the_window(prompt):
    model, ids = drawn_gpt(blocks=3)
    assert_close(step_by_step(model, ids[:, :6], prompt), model(ids[:, :6]), 1e-4)


def test_past_the_window_the_oldest_steps_are_forgotten():
    model, ids = drawn_gpt(blocks=1)
    assert_close(step_by_step(model, ids)[:, -1], model(ids[:, -6:])[:, -1], 1e-4)


def test_padding_does_not_change_a_text_s_class():
    layers = "embedding8,residual(layer_norm,attention2),residual(time_distributed8),global_pool"
    short, long = (Stack((n,), 3, layers=layers, vocabulary=9) for n in (3, 7))
    assert_close(long(tf.constant([[4, 2, 7, 0, 0, 0, 0]])), short(tf.constant([[4, 2, 7]])))


def test_residuals_nest():
    model = Stack((4,), 2, layers="residual(residual(tanh),relu)")
    x = random(0).normal(size=[3, 4]).astype(np.float32)
    expected = model.output(x + ops.relu(x + np.tanh(x)))
    assert_close(model(tf.constant(x)), expected)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("residual(relu", r"a \) is missing"),
        ("relu)", r"a \( is missing"),
        ("residual", "goes around other layers"),
        ("residual(output)", "must come last"),
    ],
)
def test_a_wrong_residual_is_explained(layers, message):
    with pytest.raises(TfrawError, match=message):
        Stack((4,), 2, layers=layers)


def test_a_residual_that_changes_the_shape_gets_a_projection_if_one_fits():
    x = tf.constant(random(0).normal(size=[2, 7, 5, 3]), tf.float32)
    block = Stack((7, 5, 3), 2, layers="residual(conv4x3:same:stride=2:init=zeros)").residual1
    assert_close(block(x), x[:, ::2, ::2] @ block.shortcut.kernel[0, 0])
    assert Stack((4,), 2, layers="residual(dense8)").residual1.shortcut.kernel.shape == (4, 8)
    with pytest.raises(
        TfrawError, match=r"adds its input, \[7, 5, 3\], to its output, \[5, 3, 4\]"
    ):
        Stack((7, 5, 3), 2, layers="residual(conv4x3)")


def test_a_language_model_may_not_see_what_it_predicts():
    with pytest.raises(TfrawError, match="add :causal"):
        Stack((5,), (5, 9), layers="embedding8,attention2", vocabulary=9)


class Bigram(tf.Module):
    def __init__(self, input_shape, classes):
        self.head, self.words = (
            tf.Variable(tf.ones([32, classes])),
            tf.Variable(tf.eye(classes, 32)),
        )
        self.middle = tf.Variable(tf.eye(32))

    def __call__(self, ids):
        return tf.gather(self.words, ids) @ self.middle @ self.head


@pytest.mark.parametrize(
    ("network", "by_adamw"),
    [
        ({"model": "gpt", "hidden": 32}, {"embedding", "output_kernel"}),
        ({"layers": "embedding32,lstm16"}, {"embedding1/table", "output/layer/kernel"}),
        ({"model": Bigram}, {"words", "head"}),
    ],
)
def test_with_97_characters_muon_leaves_out_the_embedding_and_logits(tmp_path, network, by_adamw):
    characters = [chr(code) for code in range(32, 127)]
    (tmp_path / "text.txt").write_text("".join(np.random.default_rng(0).choice(characters, 5000)))
    data = {"dataset": tmp_path / "text.txt", "task": "next_token", "max_length": 4}
    training = tfraw.Training(
        tfraw.prepare(tmp_path / "run", **network, **data, optimizer="muon", steps=2, mode="eager")
    )
    training.run()
    optimizer = training.runner.one_step.optimizer
    squares = zip(optimizer.names, optimizer.slots["square"], strict=True)  # only AdamW keeps these
    assert {name for name, s in squares if len(s.shape) == 2 and np.any(s)} == by_adamw
