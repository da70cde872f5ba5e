from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tests.fixtures import digits
from tests.ops.checking import assert_close
from tfraw import ops
from tfraw.config.overrides import resolve
from tfraw.models import CNN, MLP, Logistic, Stack
from tfraw.tasks import Classify
from tfraw.training.building import build_network, count_parameters
from tfraw.training.runner import StepRunner

PARAMETERS = {
    "logistic": 7_850,
    "mlp": 397_510,
    "cnn": 3_274_634,
    "simple_cnn": 592_074,
    "larger_cnn": 203_933,
    "antirectifier": 337_418,
    "wide_relu": 669_706,
    "six_conv": 43_586,
    "six_dense": 2_769_602,
    "six_dropout": 2_769_602,
    "six_deep": 599_778,
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameter_counts_are_those_of_the_course(name):
    data = digits().preprocessing
    data = replace(data, task=Classify(("not 6", "6"))) if name.startswith("six") else data
    assert count_parameters(build_network(resolve(model=name), data).model) == PARAMETERS[name]


@pytest.mark.parametrize(
    ("written_out", "layers"),
    [
        (Logistic, "output*"),
        (MLP, "dense500*,relu,output*"),
        (
            CNN,
            "conv32x5:same*,relu,pool2:same,conv64x5:same*,relu,pool2:same,dense1024*,relu,output*",
        ),
    ],
)
def test_a_written_out_model_equals_the_stack_of_its_layers(written_out, layers):
    x = np.float32(digits().test.inputs[:4] / 255)
    stack = Stack((28, 28, 1), 10, 3, layers=layers.replace("*", ":init=truncated_normal:bias=0.1"))
    assert np.array_equal(written_out((28, 28, 1), 10, seed=3)(x), stack(x))


def test_dropout_masks_differ_by_layer():
    stack = Stack((4000,), 1, layers="dropout0.5,dropout0.5,output:init=zeros")
    with tf.GradientTape() as tape:
        logits = stack(tf.ones([1, 4000]), training=True, key=ops.Key(0))
    survivors = np.count_nonzero(tape.gradient(logits, stack.output.kernel))
    assert survivors == pytest.approx(1000, rel=0.1)  # the same mask twice would leave 2,000


@pytest.mark.parametrize(
    "layers", ["embedding4,lstm3,lstm3", "embedding4,time_distributed3,global_pool"]
)
def test_more_padding_changes_nothing(layers):
    stack, ids = Stack((3,), 2, layers=layers, vocabulary=9), tf.constant([[3, 8, 0], [0, 0, 0]])
    assert_close(stack(tf.pad(ids, [[0, 0], [0, 4]])), stack(ids), 1e-7)


def test_the_cnn_has_the_same_loss_step_by_step_as_in_tensorflow_1():
    data = digits()
    runner = StepRunner(build_network(resolve(model="cnn"), data.preprocessing))
    ours, theirs = runner.batches(data.train), runner.batches(data.train)
    start = {name: variable.numpy() for name, variable in runner.network.variables.items()}
    batches, losses = [], []
    for _ in range(10):
        inputs, targets, index, _ = theirs.take(1)
        batch = runner.network.batch(inputs[index], targets[index])
        batches.append((batch.inputs.numpy() / 255, np.eye(10)[batch.targets]))
        runner.run(ours, 1)
        losses.append(runner.totals[1])
        runner.totals = np.zeros(3)

    v1 = tf.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        w = {name: v1.Variable(value) for name, value in start.items()}
        x, y = v1.placeholder(tf.float32, [None, 28, 28, 1]), v1.placeholder(tf.float32, [None, 10])
        h = x
        for layer in ("conv1", "conv2"):
            h = v1.nn.relu(
                v1.nn.conv2d(h, w[f"{layer}_kernel"], [1, 1, 1, 1], "SAME") + w[f"{layer}_bias"]
            )
            h = v1.nn.max_pool(h, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
        h = v1.nn.relu(v1.reshape(h, [-1, 3136]) @ w["dense1_kernel"] + w["dense1_bias"])
        logits = h @ w["output_kernel"] + w["output_bias"]
        loss = v1.reduce_mean(v1.nn.softmax_cross_entropy_with_logits_v2(labels=y, logits=logits))
        update = v1.train.AdamOptimizer(1e-4).minimize(loss)
        session.run(v1.global_variables_initializer())
        expected = [
            session.run([loss, update], {x: images, y: labels})[0] for images, labels in batches
        ]
    assert_close(losses, expected, 1e-4)
