"""A training loop of your own, from `tfraw.ops` alone: no layers, no optimizer, no trainer."""

import tfraw
import tensorflow as tf
from tfraw import ops

mnist = tfraw.load_dataset("mnist")
tf.random.set_seed(0)
kernel = tf.Variable(tf.random.normal([5, 5, 1, 8], stddev=0.1))
kernel_bias = tf.Variable(tf.zeros([8]))
templates = tf.Variable(tf.zeros([14 * 14 * 8, 10]))
template_bias = tf.Variable(tf.zeros([10]))
weights = [kernel, kernel_bias, templates, template_bias]


def network(images):
    x = ops.conv2d(tf.cast(images, tf.float32) / 255, kernel, kernel_bias)  # [batch, 28, 28, 8]
    x = ops.max_pool(ops.relu(x), size=2)  # [batch, 14, 14, 8]
    return ops.dense(ops.flatten(x), templates, template_bias)  # [batch, 10]


@tf.function
def train_step(images, labels):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(ops.sparse_cross_entropy(network(images), labels))
    for variable, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        variable.assign_sub(0.2 * gradient)


batches = tf.data.Dataset.from_tensor_slices((mnist.train.inputs, mnist.train.targets)).batch(50)
for images, labels in batches.take(400):
    train_step(images, labels)

print(f"test accuracy {ops.accuracy(network(mnist.test.inputs), mnist.test.targets):.4f}")
