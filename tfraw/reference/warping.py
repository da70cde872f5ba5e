"""Bilinear resampling of images."""

import numpy as np

from tfraw.reference.conventions import Array, Result, in_floats, through_channels_last
from tfraw.reference.randomness import Key, noise


@in_floats
def warp(x: Array, transforms: Array, data_format: str = "NHWC") -> Result:
    if data_format == "NCHW":
        return through_channels_last(warp, x, transforms)
    sides = x.shape[1:3]
    centre = (np.array(sides)[:, None, None] - 1) / 2
    offsets = np.concatenate([np.indices(sides) - centre, np.ones((1, *sides))])  # [3, i, j]
    source = np.einsum("nab,bij->naij", transforms, offsets) + centre
    # A pixel's weight falls from 1 to 0 as the sampled point moves one pixel away from it.
    rows, columns = (
        np.maximum(0, 1 - np.abs(source[:, axis, :, :, None] - np.arange(side)))
        for axis, side in enumerate(sides)
    )
    y = np.einsum("niju,nijv,nuvc->nijc", rows, columns, x)
    return y, lambda dy: {"x": np.einsum("niju,nijv,nijc->nuvc", rows, columns, dy)}


def augment(
    x: Array,
    key: Key,
    shift: float = 0.0,
    rotate: float = 0.0,
    scale: float = 0.0,
    flip: bool = False,
    data_format: str = "NHWC",
) -> Result:
    transforms = []
    for down, right, turn, grow, side in 2 * noise([len(x), 5], key)[0] - 1:
        angle = np.radians(turn * rotate)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        mirror = np.diag([1, -1 if flip and side < 0 else 1])
        linear = rotation @ mirror / (1 + grow * scale)
        transforms.append(np.column_stack([linear, [down * shift, right * shift]]))
    return warp(x, np.array(transforms), data_format)
