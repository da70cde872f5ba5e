"""One registry of every layer and model, and the tests that each must pass."""

import functools
import inspect

import numpy as np
import pytest
import tensorflow as tf

from tests.ops.checking import assert_close, random
from tfraw import RECIPES, layers, ops
from tfraw.models import CNN, GPT, MLP, Logistic, Stack
from tfraw.models.layer_specs import LAYER_TYPES
from tfraw.optimizers import Adam

IMAGE, TEXT, CLASSES, BATCH = (14, 14, 1), (5,), 3, 6


def stack(text, per_step=False):
    if text.startswith("embedding"):
        return functools.partial(
            Stack, TEXT, (*TEXT * per_step, CLASSES), layers=text, vocabulary=9
        )
    return functools.partial(Stack, IMAGE, CLASSES, layers=text)


def nested(_, classes, seed=0):
    key = ops.Key(seed)
    inner = layers.Residual(layers.Dense(16, 16, key.fold(1)), layers.Dropout(0.1), tf.tanh)
    return layers.Sequential(
        ops.flatten,
        layers.Dense(196, 16, key.fold(0)),
        layers.Residual(inner, layers.BatchNorm(16)),
        output=layers.Dense(16, classes, key.fold(2)),
    )


REGISTRY = {
    "logistic": functools.partial(Logistic, IMAGE, CLASSES),
    "mlp": functools.partial(MLP, IMAGE, CLASSES, hidden=16),
    "cnn": functools.partial(CNN, IMAGE, CLASSES, filters=(4, 8), hidden=16),
    **{
        name: stack(recipe.settings.layers, per_step=recipe.reads == "characters")
        for name, recipe in RECIPES.items()
        if recipe.settings.layers
    },
    "other image layers": stack(
        "conv8x3:stride=2,batch_norm,gelu,avg_pool2,conv16x2:same,leaky_relu,global_pool"
    ),
    "other vector layers": stack("flatten,dense16,batch_norm,tanh,dense16,sigmoid,output"),
    "gpt": functools.partial(GPT, TEXT, 9, hidden=8, blocks=1, heads=2),
    "transformer": stack("embedding8,residual(layer_norm,attention2),global_pool"),
    "today's image layers": stack(
        "gaussian_noise0.01,residual(conv4x3:padding=1:stride=2:bias=none,group_norm2,silu),"
        "depthwise3,conv4x1:groups=2,conv_transpose2x4:stride=2:same,gelu:approximate"
    ),
    "today's sequence layers": stack(
        "embedding8,residual(rms_norm,attention4:key_heads=2:bias=none),attention2:rotary=false,"
        "residual(layer_norm:center=false,gru12),gru8"
    ),
    "nested": functools.partial(nested, IMAGE, CLASSES),
    "other sequence layers": stack("embedding8,time_distributed8,rnn8,lstm8"),
}


@pytest.fixture(params=REGISTRY)
def build(request):
    return REGISTRY[request.param]


def inputs_for(build):
    if build.args[0] == TEXT:
        return tf.constant(random(0).integers(1, 9, size=[BATCH, *TEXT]), tf.int32)
    return tf.constant(random(0).uniform(size=[BATCH, *IMAGE]), tf.float32)


def test_the_registry_covers_every_spec_and_every_layer():
    models = [build() for build in REGISTRY.values()]
    modules = [
        each for model in models if type(model) is Stack for each in (model, *model.submodules)
    ]
    names = {name.rstrip("0123456789") for each in modules for name in getattr(each, "names", ())}
    assert names - {"output", "residual"} == set(LAYER_TYPES)
    used = {type(module) for model in models for module in (model, *model.submodules)}
    classes = {getattr(layers, name) for name in layers.__all__ if name[0].isupper()}
    assert classes - used == {layers.Layer}
    for kind in classes:
        assert {"training", "key", "lengths"} < set(inspect.signature(kind.__call__).parameters)


def test_checkpoint_round_trip(build, tmp_path):
    model, other, x = build(seed=0), build(seed=1), inputs_for(build)
    model(x, training=True, key=ops.Key(0))  # moves any moving statistics
    assert not np.allclose(model(x), other(x))
    tf.train.Checkpoint(other).read(
        tf.train.Checkpoint(model).write(tmp_path / "state")
    ).assert_consumed()
    assert np.array_equal(model(x), other(x))


def test_xla(build):
    model, x = build(), inputs_for(build)
    assert_close(tf.function(model.__call__, jit_compile=True, autograph=False)(x), model(x), 1e-4)


def test_one_trace_serves_any_batch_size_and_survives_as_a_saved_model(build, tmp_path):
    module, x = tf.Module(), inputs_for(build)
    module.model = model = build()
    spec = tf.TensorSpec([None, *x.shape[1:]], x.dtype)
    module.logits = tf.function(lambda x: model(x), input_signature=[spec], autograph=False)
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    for batch in (x, x[:1]):
        assert_close(module.logits(batch), model(batch), 1e-4)
        assert_close(loaded.logits(batch), model(batch), 1e-4)


def test_every_variable_gets_a_gradient_and_one_batch_can_be_overfitted(build):
    model, x = build(), inputs_for(build)
    labels = x % CLASSES if len(model(x).shape) == 3 else tf.range(BATCH) % CLASSES
    optimizer = Adam(model.trainable_variables, 0.004)

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            logits = model(x, training=True, key=ops.Key(0, optimizer.step))
            loss = tf.reduce_mean(ops.sparse_cross_entropy(logits, labels))
        gradients = tape.gradient(loss, optimizer.variables)
        optimizer.apply(gradients)
        return loss, [tf.norm(tf.convert_to_tensor(gradient)) for gradient in gradients]

    if build.func is GPT:  # its branches start with zeros, which let no gradient through
        step()
    assert all(norm > 0 for norm in step()[1])
    assert any(step()[0] < 0.1 for _ in range(600))
