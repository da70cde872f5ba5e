"""Draw any digit on request, by flow matching (Lipman and others, 2023).

python examples/flow_matching.py      trains, then saves a sheet of digits in the run's folder

A straight line leads from noise, at time 0, to an image, at time 1. From any point on it, the
network learns to guess the image. To draw, start from noise, and keep moving towards its guess.
"""

import tfraw
import numpy as np
import tensorflow as tf
from PIL import Image
from tfraw import layers, ops, optimizers
from tfraw.optimizers.schedules import schedule

STEPS = 3500
PIXELS, WIDTH, BLOCKS = 28 * 28, 384, 3
ANY_DIGIT = 10  # in place of a label


class Flow(tf.Module):
    """A residual MLP, from a noisy image, its time and its label to the clean image."""

    def __init__(self, seed=0):
        super().__init__()
        key, zeros = ops.Key(seed), layers.initializers.zeros
        self.image = layers.Dense(PIXELS, WIDTH, key.fold(0))
        self.time = layers.Dense(16, WIDTH, key.fold(1))
        self.label = layers.Embedding(ANY_DIGIT + 1, WIDTH, key.fold(2))
        self.blocks = [
            layers.Sequential(
                layers.RMSNorm(WIDTH),
                layers.Dense(WIDTH, 2 * WIDTH, key.fold(3 + n)),
                ops.silu,
                layers.Dense(2 * WIDTH, WIDTH, key, initializer=zeros),
            )
            for n in range(BLOCKS)
        ]
        self.norm = layers.RMSNorm(WIDTH)
        self.output = layers.Dense(WIDTH, PIXELS, key, initializer=zeros)
        rate = schedule("triangular", 2e-3, STEPS, warmup_steps=50)
        self.optimizer = optimizers.Adam(self.trainable_variables, rate, beta2=0.99)

    def __call__(self, x, time, labels):
        waves = tf.cos(time * np.pi * tf.range(16.0))  # [batch, 16]: one number is easily ignored
        condition = self.time(waves) + self.label(labels)  # [batch, 384]
        h = self.image(x)
        for block in self.blocks:
            h += block(h + condition)
        return self.output(self.norm(h))  # [batch, 784]


def step(model, batch, key):
    images = 2 * ops.flatten(batch.inputs) - 1  # from -1 to 1, about the size of the noise
    count = images.shape[0]
    time = ops.sigmoid(ops.normal([count, 1], key.fold(0)) - 1)  # shapes are decided early
    noisy = time * images + (1 - time) * ops.normal([count, PIXELS], key.fold(1))
    labels = tf.where(ops.noise([count], key.fold(2)) < 0.1, ANY_DIGIT, batch.targets)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(ops.mean_squared_error(model(noisy, time, labels), images))
    model.optimizer.apply(tape.gradient(loss, model.optimizer.variables))
    return {"loss": loss}


def draw(model, labels, key, moves=20, guidance=1.5):
    """Images from 0 to 1. Guidance leans away from the guess that would suit any digit."""
    x = ops.normal([len(labels), PIXELS], key)
    for move in range(moves):
        time = tf.fill([len(labels), 1], move / moves)
        asked, any_digit = (model(x, time, each) for each in (labels, 0 * labels + ANY_DIGIT))
        guess = tf.clip_by_value(any_digit + guidance * (asked - any_digit), -1, 1)
        x += (guess - x) / (moves - move)  # this move's share of the way that is left
    return np.clip((x.numpy().reshape(-1, 28, 28) + 1) / 2, 0, 1)


if __name__ == "__main__":
    result = tfraw.train(model=Flow, step=step, steps=STEPS, validate_every=100, mode="xla")
    images = draw(tfraw.open_run(result).model, np.repeat(np.arange(10), 16), ops.Key(1))
    sheet = images.reshape(10, 16, 28, 28).swapaxes(1, 2).reshape(280, 448)  # a row for each digit
    Image.fromarray(np.uint8(255 * sheet)).save(path := result.run_dir / "samples.png")
    print(f"{result.scalars}\nsaved {path} and {tfraw.report(result)}")
