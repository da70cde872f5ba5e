"""A small CNN learns MNIST with no TensorFlow: NumPy ops, and a tape that you can read.

python examples/numpy_cnn.py
"""

import numpy as np

import tfraw
from tfraw import reference
from tfraw.reference.tape import Tape, Tensor, mean

STEPS, BATCH, RATE = 800, 32, 0.3


def network(tape: Tape, weights: list[Tensor], images: np.ndarray) -> Tensor:
    conv_kernel, conv_bias, dense_kernel, dense_bias = weights
    x = tape.apply(reference.conv2d, images / 255, conv_kernel, conv_bias, strides=2)
    x = tape.apply(reference.relu, x)  # [batch, 14, 14, 16]
    x = tape.apply(reference.max_pool, x)  # [batch, 7, 7, 16]
    x = tape.apply(reference.flatten, x)
    return tape.apply(reference.dense, x, dense_kernel, dense_bias)  # [batch, 10]


mnist, random = tfraw.load_dataset("mnist"), np.random.default_rng(0)
weights = [
    Tensor(random.normal(0, 0.2, [5, 5, 1, 16])),
    Tensor(np.zeros(16)),
    Tensor(random.normal(0, 0.03, [7 * 7 * 16, 10])),
    Tensor(np.zeros(10)),
]
for step in range(STEPS):
    batch, tape = random.integers(len(mnist.train), size=BATCH), Tape()
    logits = network(tape, weights, mnist.train.inputs[batch])
    losses = tape.apply(reference.sparse_cross_entropy, logits, mnist.train.targets[batch])
    loss = tape.apply(mean, losses)
    rate = RATE * (1 - step / STEPS)
    gradients = tape.gradient(loss, weights)
    weights = [Tensor(w.value - rate * g) for w, g in zip(weights, gradients, strict=True)]
    if step % 100 == 0:
        print(f"step {step} loss {loss.value:.3f}")

logits = [network(Tape(), weights, part).value for part in np.split(mnist.test.inputs, 20)]
print(f"test accuracy {np.mean(np.concatenate(logits).argmax(1) == mnist.test.targets):.4f}")
