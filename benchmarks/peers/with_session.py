"""A TensorFlow 1 graph and session, as the assignment was first written."""

import functools

import tensorflow.compat.v1 as tf

from benchmarks.layers import Layer
from benchmarks.peers import Ways, repeatedly
from benchmarks.workloads import BATCHES, Workload, prediction_batches

tf.disable_v2_behavior()


def trainers(work: Workload) -> Ways:
    kinds = {work.settings.optimizer, *(layer.kind for layer in work.layers)}
    if kinds & {"lstm", "attention", "muon"}:
        return
    inputs, targets = work.batches()
    rules = {
        "sgd": tf.train.GradientDescentOptimizer,
        "adam": tf.train.AdamOptimizer,
        "rmsprop": tf.train.RMSPropOptimizer,
    }
    with tf.Graph().as_default():
        x, y = (
            tf.placeholder(tf.float32, inputs.shape[1:]),
            tf.placeholder(tf.int32, targets.shape[1:]),
        )
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=_logits(work, x))
        update = rules[work.settings.optimizer](work.settings.learning_rate).minimize(
            tf.reduce_mean(losses)
        )
        step = _session().make_callable(update, [x, y])
    yield (
        "session",
        lambda steps: [step(inputs[i % BATCHES], targets[i % BATCHES]) for i in range(steps)],
    )


def predictors(work: Workload, count: int) -> Ways:
    inputs, _ = work.examples(max(count, 2))  # oneDNN convolves two images faster than one
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [None, *inputs.shape[1:]])
        logits = _logits(work, x)
        call = _session().make_callable(logits, [x])

    def predict(size: int) -> object:
        return [call(inputs[i : i + size]) for i in range(0, count, size)]

    for size in prediction_batches(count):
        yield f"session, by {size}", repeatedly(functools.partial(predict, max(size, 2)))


def _session() -> tf.Session:
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def _logits(work: Workload, x: tf.Tensor) -> tf.Tensor:
    x = tf.cast(x, work.settings.precision)
    for layer in work.layers:
        x = _apply(layer, x)
    assert sum(v.shape.num_elements() for v in tf.trainable_variables()) == work.parameters
    return tf.cast(x, tf.float32)


def _apply(layer: Layer, x: tf.Tensor) -> tf.Tensor:
    given, inputs, outputs = layer.arguments, layer.input_shape[-1], layer.output_shape[-1]

    def weights(*shape: int) -> tf.Tensor:
        return tf.cast(tf.Variable(tf.truncated_normal(shape, stddev=0.05)), x.dtype)

    match layer.kind:
        case "dense":
            return tf.nn.xw_plus_b(x, weights(inputs, outputs), weights(outputs))
        case "conv":
            kernel = weights(given["size"], given["size"], inputs, outputs)
            return tf.nn.bias_add(
                tf.nn.conv2d(x, kernel, given["stride"], given["padding"]), weights(outputs)
            )
        case "pool":
            return tf.nn.max_pool2d(x, given["size"], given["stride"], given["padding"])
        case "global_pool":
            return tf.reduce_mean(x, [1, 2])
        case "flatten":
            return tf.reshape(x, [-1, outputs])
        case "dropout":
            return tf.nn.dropout(x, rate=given["rate"])
        case "batch_norm":
            return tf.nn.fused_batch_norm(x, 1 + weights(inputs), weights(inputs))[0]
        case "antirectifier":
            x = tf.nn.l2_normalize(x - tf.reduce_mean(x, 1, keepdims=True), 1)
            return tf.concat([tf.nn.relu(x), tf.nn.relu(-x)], 1)
    return getattr(tf.nn, layer.kind)(x)
