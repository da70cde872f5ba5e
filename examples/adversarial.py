"""Fool a trained network with the fast gradient sign method (Goodfellow and others, 2015).

Training moves the weights down the loss's gradient. This attack moves the pixels up it:
x + epsilon * sign(d loss / d x), where a pixel goes from 0 to 1.
"""

import tfraw
import tensorflow as tf
from tfraw import ops
from tfraw.models import MLP

mnist = tfraw.load_dataset("mnist")
network = MLP((28, 28, 1), 10, hidden=128)


def loss_of(images, labels):
    return tf.reduce_mean(ops.sparse_cross_entropy(network(images), labels))


@tf.function
def train_step(images, labels):
    with tf.GradientTape() as tape:
        loss = loss_of(tf.cast(images, tf.float32) / 255, labels)
    weights = network.trainable_variables
    for variable, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        variable.assign_sub(0.2 * gradient)


def attack(images, labels, epsilon):
    with tf.GradientTape() as tape:
        tape.watch(images)  # by itself, a tape follows only variables
        loss = loss_of(images, labels)
    return tf.clip_by_value(images + epsilon * tf.sign(tape.gradient(loss, images)), 0, 1)


batches = tf.data.Dataset.from_tensor_slices((mnist.train.inputs, mnist.train.targets)).batch(50)
for images, labels in batches:
    train_step(images, labels)

images, labels = tf.cast(mnist.test.inputs, tf.float32) / 255, mnist.test.targets
for epsilon in (0.02, 0.05, 0.1, 0.2):
    # Random signs change each pixel as much, which shows that the direction is what matters.
    signs = tf.sign(tf.random.stateless_normal(images.shape, seed=[0, 0]))
    noisy = ops.accuracy(network(tf.clip_by_value(images + epsilon * signs, 0, 1)), labels)
    attacked = ops.accuracy(network(attack(images, labels, epsilon)), labels)
    print(f"epsilon {epsilon:.2f}: accuracy {attacked:.4f} under attack, {noisy:.4f} with noise")

print(f"test accuracy {ops.accuracy(network(images), labels):.4f}")
