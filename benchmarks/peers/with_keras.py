"""Keras `fit` on TensorFlow, with many steps to an execution, with and without XLA."""

import itertools
import time

import keras
import tensorflow as tf
from keras import layers, ops

from benchmarks.layers import Layer
from benchmarks.peers import Ways, repeatedly
from benchmarks.workloads import (
    BLOCKS,
    HEADS,
    WIDTH,
    WINDOW,
    Workload,
    prediction_batches,
    rotary_tables,
)


def trainers(work: Workload) -> Ways:
    settings = work.settings
    batches = tf.data.Dataset.from_tensor_slices(work.batches()).cache().repeat()
    rule = {"sgd": "SGD", "adamw": "AdamW", "rmsprop": "RMSprop"}.get(settings.optimizer)
    options = {"exclude_layers": ["logits"]} if settings.optimizer == "muon" else {}
    # `fit` rounds up to whole executions. The cheaper the step, the more of them go into one.
    convolves = any(layer.kind == "conv" for layer in work.layers)
    for xla in (False, True):
        # But XLA compiles a convolution's gradient far worse inside a loop.
        together = 1 if xla and convolves else max(1, min(100, round(2e10 / work.flops())))
        model = _model(work)
        optimizer = getattr(keras.optimizers, rule or settings.optimizer.title())(
            settings.learning_rate, global_clipnorm=settings.clip_norm, **options
        )
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(
            optimizer, loss, metrics=["accuracy"], steps_per_execution=together, jit_compile=xla
        )

        def train(steps: int, model: keras.Model = model, together: int = together) -> float:
            # The clock skips the set-up of `fit`, which a long run would pay only once.
            clock = _Clock()
            model.fit(
                batches,
                steps_per_epoch=together * (1 + -(-steps // together)),
                verbose=0,
                shuffle=False,
                callbacks=[clock],
            )
            return steps * (clock.times[-1] - clock.times[0]) / (together * (len(clock.times) - 1))

        yield f"steps_per_execution={together}" + ", XLA" * xla, train


def predictors(work: Workload, count: int) -> Ways:
    x, _ = work.examples(count)
    for xla, size in itertools.product((False, True), prediction_batches(count)):
        model = _model(work)
        model.compile(jit_compile=xla)
        call = tf.function(model, jit_compile=xla)

        def predict(model: keras.Model = model, call: object = call, size: int = size) -> object:
            return model.predict(x, size, verbose=0) if count > 1 else call(tf.constant(x)).numpy()

        yield (
            (f"predict by {size}" if count > 1 else "compiled call") + ", XLA" * xla,
            repeatedly(predict),
        )


class _Clock(keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.times.append(time.perf_counter())


def _model(work: Workload) -> keras.Model:
    data = work.dataset.preprocessing
    keras.config.set_dtype_policy("mixed_bfloat16" if work.is_bfloat16 else "float32")
    first = keras.Input(data.shape, dtype="int32" if data.is_text else "float32")
    if work.is_gpt:
        model = keras.Model(first, _gpt(first, len(data.vocabulary)))
    else:
        model = keras.Sequential([first, *(_layer(layer, data.kind) for layer in work.layers)])
    assert sum(weights.numpy().size for weights in model.trainable_weights) == work.parameters
    return model


def _gpt(ids: keras.KerasTensor, tokens: int) -> keras.KerasTensor:
    cos, sin = (table[:, None] for table in rotary_tables(WINDOW))

    def linear(x: keras.KerasTensor, units: int) -> keras.KerasTensor:
        return layers.Dense(units, use_bias=False)(x)

    def normalized(x: keras.KerasTensor) -> keras.KerasTensor:
        return layers.LayerNormalization(epsilon=1e-5, center=False)(x)

    def turned(x: keras.KerasTensor) -> keras.KerasTensor:
        a, b = ops.split(x, 2, -1)
        return ops.concatenate([a * cos - b * sin, a * sin + b * cos], -1)

    x = layers.Embedding(tokens, WIDTH)(ids)
    for _ in range(BLOCKS):
        qkv = layers.Reshape((WINDOW, 3 * HEADS, -1))(linear(normalized(x), 3 * WIDTH))
        q, k, v = ops.split(qkv, 3, 2)
        h = ops.dot_product_attention(turned(q), turned(k), v, is_causal=True)
        x += linear(layers.Reshape((WINDOW, WIDTH))(h), WIDTH)
        x += linear(ops.relu(linear(normalized(x), 4 * WIDTH)), WIDTH)
    return layers.Dense(tokens, use_bias=False, name="logits")(normalized(x))


def _layer(layer: Layer, reads: str) -> keras.Layer:
    given = layer.arguments
    match layer.kind:
        case "dense" | "time_distributed":
            return layers.Dense(given["units"])
        case "conv":
            return layers.Conv2D(
                given["filters"], given["size"], given["stride"], given["padding"].lower()
            )
        case "pool":
            return layers.MaxPooling2D(given["size"], given["stride"], given["padding"].lower())
        case "global_pool":
            return layers.GlobalAveragePooling2D()
        case "flatten" | "rows":
            return layers.Reshape(layer.output_shape)
        case "dropout":
            return layers.Dropout(given["rate"])
        case "batch_norm":
            return layers.BatchNormalization()
        case "antirectifier":
            return layers.Lambda(_antirectifier)
        case "embedding":
            return layers.Embedding(given["vocabulary"], given["units"], mask_zero=reads == "words")
        case "lstm":
            return layers.LSTM(given["units"], return_sequences=given["sequences"])
    return layers.Activation(layer.kind)


def _antirectifier(x: tf.Tensor) -> tf.Tensor:
    x = ops.normalize(x - ops.mean(x, axis=1, keepdims=True))
    return ops.concatenate([ops.relu(x), ops.relu(-x)], axis=1)
