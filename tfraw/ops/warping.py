"""Move, turn, resize and mirror images, to make more training examples out of the same ones."""

import math

import tensorflow as tf

from tfraw.ops import layout
from tfraw.ops.declaration import op
from tfraw.ops.randomness import Key, noise
from tfraw.ops.shapes import sizes


@op
def warp(x: tf.Tensor, transforms: tf.Tensor, data_format: str = "NHWC") -> tf.Tensor:
    """Resample each image through its own [2, 3] affine map, blending the four nearest pixels.

        y[n, i, j] = x[n] at centre + transforms[n] @ (i - centre_i, j - centre_j, 1)

    Outside the image everything is zero. The transforms get no gradient.
    """
    x = layout.channels_last(x, data_format)
    _, height, width, channels = x.shape
    centre = tf.constant([[(height - 1) / 2], [(width - 1) / 2]], x.dtype)
    grid = tf.stack(tf.meshgrid(tf.range(height), tf.range(width), indexing="ij"))
    offsets = tf.cast(tf.reshape(grid, [2, -1]), x.dtype) - centre  # [2, pixels]
    transforms = tf.stop_gradient(transforms)
    source = transforms[:, :, :2] @ offsets + transforms[:, :, 2:] + centre  # [batch, 2, pixels]

    # A border of zeros stands for the outside; clipping sends anything further out to it.
    padded = tf.pad(x, [[0, 0], [1, 2], [1, 2], [0, 0]])
    padded = tf.reshape(padded, [-1, (height + 3) * (width + 3), channels])
    row = tf.clip_by_value(source[:, 0] + 1, 0, height + 1)  # [batch, pixels]
    column = tf.clip_by_value(source[:, 1] + 1, 0, width + 1)
    corner = tf.cast(row, tf.int32) * (width + 3) + tf.cast(column, tf.int32)
    down, right = (row - tf.floor(row))[..., None], (column - tf.floor(column))[..., None]

    def blend_across(left: tf.Tensor) -> tf.Tensor:
        near, far = (tf.gather(padded, pixel, batch_dims=1) for pixel in (left, left + 1))
        return (1 - right) * near + right * far

    y = (1 - down) * blend_across(corner) + down * blend_across(corner + width + 3)
    return layout.restore(tf.reshape(y, [-1, height, width, channels]), data_format)


@op
def augment(
    x: tf.Tensor,
    key: Key,
    shift: float = 0.0,
    rotate: float = 0.0,
    scale: float = 0.0,
    flip: bool = False,
    data_format: str = "NHWC",
) -> tf.Tensor:
    """Warp each image at random, by up to `shift` pixels, `rotate` degrees and `scale`.

    transform = [[cos / zoom, -mirror * sin / zoom, down],
                 [sin / zoom,  mirror * cos / zoom, right]]
    y = warp(x, transform)
    """
    draws = 2 * tf.cast(noise([sizes(x)[0], 5], key), x.dtype) - 1  # [batch, 5], in [-1, 1)
    down, right, turn, grow, side = tf.unstack(draws, axis=1)
    angle, zoom = turn * math.radians(rotate), 1 + grow * scale
    mirror = 2 * tf.cast(side >= 0, x.dtype) - 1 if flip else 1
    cos, sin = tf.cos(angle) / zoom, tf.sin(angle) / zoom
    entries = [cos, -mirror * sin, down * shift, sin, mirror * cos, right * shift]
    return warp(x, tf.reshape(tf.stack(entries, axis=1), [-1, 2, 3]), data_format)
