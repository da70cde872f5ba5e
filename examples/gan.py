"""A generative adversarial network (Goodfellow and others, 2014): one step, two optimizers.

python examples/gan.py      trains, then saves a sheet of digits in the run's folder
"""

import tfraw
import numpy as np
import tensorflow as tf
from PIL import Image
from tfraw import layers, ops, optimizers

STEPS = 3000
CODE = 32  # the random numbers that an image is made from


class GAN(tf.Module):
    """The generator forges digits, and the discriminator tells them from real ones."""

    def __init__(self, seed=0):
        super().__init__()
        key, halving = ops.Key(seed), {"strides": 2, "padding": "SAME"}
        self.generator = layers.Sequential(
            layers.Dense(CODE, 7 * 7 * 32, key.fold(0)),
            lambda x: tf.reshape(x, [-1, 7, 7, 32]),
            layers.GroupNorm(32, groups=4),
            ops.relu,
            layers.Conv2DTranspose(32, 16, 4, key.fold(1), **halving),  # [batch, 14, 14, 16]
            layers.GroupNorm(16, groups=4),
            ops.relu,
            layers.Conv2DTranspose(16, 1, 4, key.fold(2), **halving),  # [batch, 28, 28, 1]
            ops.sigmoid,
        )
        self.discriminator = layers.Sequential(
            layers.Conv2D(1, 16, 4, key.fold(3), **halving),  # [batch, 14, 14, 16]
            ops.leaky_relu,
            layers.Conv2D(16, 32, 4, key.fold(4), **halving),  # [batch, 7, 7, 32]
            ops.leaky_relu,
            ops.flatten,
            layers.Dense(7 * 7 * 32, 128, key.fold(5)),
            ops.leaky_relu,
            layers.Dense(128, 1, key.fold(6)),  # the logit of "real"
        )
        # As attributes, the optimizers are saved with the run. Momentum is low, since each
        # network's target keeps moving.
        self.generator_optimizer, self.discriminator_optimizer = (
            optimizers.Adam(network.trainable_variables, 1e-3, beta1=0.5)
            for network in (self.generator, self.discriminator)
        )


def loss_of(logits, target):
    return tf.reduce_mean(ops.binary_cross_entropy(logits, target * tf.ones_like(logits)))


def step(model, batch, key):
    """Both networks learn from the same forgeries, and want opposite verdicts on them."""
    codes = ops.normal([batch.inputs.shape[0], CODE], key)
    with tf.GradientTape(persistent=True) as tape:  # persistent, to be played back twice
        on_real = model.discriminator(batch.inputs)
        on_forged = model.discriminator(model.generator(codes))
        discriminator_loss = loss_of(on_real, 1) + loss_of(on_forged, 0)
        generator_loss = loss_of(on_forged, 1)
    losses = {"generator_loss": generator_loss, "discriminator_loss": discriminator_loss}
    players = model.generator_optimizer, model.discriminator_optimizer
    gradients = [
        tape.gradient(loss, optimizer.variables)
        for loss, optimizer in zip(losses.values(), players, strict=True)
    ]
    for optimizer, each in zip(players, gradients, strict=True):
        optimizer.apply(each)
    return losses


if __name__ == "__main__":
    result = tfraw.train(model=GAN, step=step, steps=STEPS, batch_size=64, validate_every=100)
    images = tfraw.open_run(result).model.generator(ops.normal([100, CODE], ops.Key(1)))
    sheet = np.reshape(images, [10, 10, 28, 28]).swapaxes(1, 2).reshape(280, 280)
    Image.fromarray(np.uint8(255 * sheet)).save(path := result.run_dir / "samples.png")
    print(f"{result.scalars}\nsaved {path} and {tfraw.report(result)}")
