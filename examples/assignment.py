"""The whole assignment in plain TensorFlow: a convolutional network that reads digits.

Only the data comes from tfraw. Run it as: python examples/assignment.py [STEPS]
"""

import sys

import tfraw  # first, because it turns on TensorFlow's fast CPU kernels
import tensorflow as tf

STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
LEARNING_RATE = 1e-4
tf.random.set_seed(0)

# The data: [examples, 28, 28, 1] bytes, and a digit for each.
mnist = tfraw.load_dataset("mnist")
examples = tf.data.Dataset.from_tensor_slices((mnist.train.inputs, mnist.train.targets))
batches = examples.shuffle(len(mnist.train)).repeat().batch(50).prefetch(1)


# The weights.
def layer(*shape):
    kernel = tf.Variable(tf.random.truncated_normal(shape, stddev=0.1))
    return kernel, tf.Variable(tf.fill(shape[-1:], 0.1))


w1, b1 = layer(5, 5, 1, 32)
w2, b2 = layer(5, 5, 32, 64)
w3, b3 = layer(7 * 7 * 64, 1024)
w4, b4 = layer(1024, 10)
weights = [w1, b1, w2, b2, w3, b3, w4, b4]


@tf.function
def network(images):
    x = tf.cast(images, tf.float32) / 255  # [batch, 28, 28, 1]
    x = tf.nn.relu(tf.nn.conv2d(x, w1, strides=1, padding="SAME") + b1)  # [batch, 28, 28, 32]
    x = tf.nn.max_pool(x, ksize=2, strides=2, padding="SAME")  # [batch, 14, 14, 32]
    x = tf.nn.relu(tf.nn.conv2d(x, w2, strides=1, padding="SAME") + b2)  # [batch, 14, 14, 64]
    x = tf.nn.max_pool(x, ksize=2, strides=2, padding="SAME")  # [batch, 7, 7, 64]
    x = tf.nn.relu(tf.reshape(x, [-1, 7 * 7 * 64]) @ w3 + b3)  # [batch, 1024]
    return x @ w4 + b4  # [batch, 10]: the logits


# Adam's memory: running means of each gradient and of its square, and the number of steps.
means = [tf.Variable(tf.zeros_like(w)) for w in weights]
squares = [tf.Variable(tf.zeros_like(w)) for w in weights]
t = tf.Variable(0.0)


@tf.function  # runs the Python once, to record a graph, and from then on runs the graph
def train_step(images, labels):
    with tf.GradientTape() as tape:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, network(images))
        loss = tf.reduce_mean(losses)
    gradients = tape.gradient(loss, weights)

    t.assign_add(1)
    rate = LEARNING_RATE * tf.sqrt(1 - 0.999**t) / (1 - 0.9**t)
    for w, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
        mean.assign(0.9 * mean + 0.1 * gradient)
        square.assign(0.999 * square + 0.001 * gradient**2)
        w.assign_sub(rate * mean / (tf.sqrt(square) + 1e-8))


def accuracy(images, labels):
    parts = [network(images[start : start + 250]) for start in range(0, len(images), 250)]
    predictions = tf.argmax(tf.concat(parts, axis=0), axis=1).numpy()
    return (predictions == labels).mean()


for step, (images, labels) in enumerate(batches.take(STEPS)):
    if step % 250 == 0:
        score = accuracy(mnist.validation.inputs[:500], mnist.validation.targets[:500])
        print(f"step {step}, validation accuracy {score:.3f}")
    train_step(images, labels)

print(f"test accuracy {accuracy(mnist.test.inputs, mnist.test.targets):.4f}")
