"""Convolution and pooling: both slide a window over images."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats, through_channels_last

Pair = int | tuple[int, int]


def windows(
    x: Array, size: Any, strides: Pair, padding: str, dilations: Pair = 1, fill: float = 0.0
) -> tuple[Array, Callable[[Array], Array]]:
    """Every window of every image, [batch, rows, columns, u, v, channels], and the way back.

    The way back takes a gradient for each place in each window, and adds it onto its pixel.
    """
    pads, places = [], []
    per_axis = (np.broadcast_to(pair, 2) for pair in (size, strides, dilations))
    for side, taps, stride, dilation in zip(x.shape[1:3], *per_axis, strict=True):
        span = (taps - 1) * dilation + 1
        count = math.ceil((side if padding == "SAME" else side - span + 1) / stride)
        missing = max(0, (count - 1) * stride + span - side)
        pads.append((missing // 2, missing - missing // 2))  # the odd one goes after
        places.append(stride * np.arange(count)[:, None] + dilation * np.arange(taps))
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    index: Any = (slice(None), places[0][:, None, :, None], places[1][None, :, None, :])

    def add_back(d_windows: Array) -> Array:
        d_padded = np.zeros_like(padded)
        np.add.at(d_padded, index, d_windows)
        (top, _), (left, _) = pads
        return d_padded[:, top : top + x.shape[1], left : left + x.shape[2]]

    return padded[index], add_back


@in_floats
def conv2d(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    strides: Pair = 1,
    padding: str = "SAME",
    dilations: Pair = 1,
    data_format: str = "NHWC",
) -> Result:
    if data_format == "NCHW":
        return through_channels_last(conv2d, x, kernel, bias, strides, padding, dilations)
    patches, add_back = windows(x, kernel.shape[:2], strides, padding, dilations)
    y = np.einsum("nijuvc,uvcf->nijf", patches, kernel)

    def backward(dy: Array) -> Gradients:
        gradients = {
            "x": add_back(np.einsum("nijf,uvcf->nijuvc", dy, kernel)),
            "kernel": np.einsum("nijuvc,nijf->uvcf", patches, dy),
        }
        return gradients if bias is None else {**gradients, "bias": dy.sum((0, 1, 2))}

    return (y if bias is None else y + bias), backward


@in_floats
def max_pool(
    x: Array,
    size: Pair = 2,
    strides: Pair | None = None,
    padding: str = "SAME",
    data_format: str = "NHWC",
) -> Result:
    if data_format == "NCHW":
        return through_channels_last(max_pool, x, size, strides, padding)
    patches, add_back = windows(x, size, strides or size, padding, fill=-np.inf)
    flat = patches.reshape(*patches.shape[:3], -1, x.shape[-1])  # [batch, i, j, place, channels]

    def backward(dy: Array) -> Gradients:
        # Only the winner of a window mattered, so it gets all of the gradient.
        is_winner = np.arange(flat.shape[3])[:, None] == flat.argmax(3, keepdims=True)
        return {"x": add_back((is_winner * dy[:, :, :, None]).reshape(patches.shape))}

    return flat.max(3), backward


@in_floats
def average_pool(
    x: Array,
    size: Pair = 2,
    strides: Pair | None = None,
    padding: str = "SAME",
    data_format: str = "NHWC",
) -> Result:
    if data_format == "NCHW":
        return through_channels_last(average_pool, x, size, strides, padding)
    patches, add_back = windows(x, size, strides or size, padding)
    mask, _ = windows(np.ones_like(x), size, strides or size, padding)
    share = mask / mask.sum((3, 4), keepdims=True)

    def backward(dy: Array) -> Gradients:
        return {"x": add_back(share * dy[:, :, :, None, None])}

    return (share * patches).sum((3, 4)), backward


@in_floats
def global_average_pool(
    x: Array, lengths: Array | None = None, data_format: str = "NHWC"
) -> Result:
    if x.ndim == 3:
        axes: tuple[int, ...] = (1,)
    else:
        axes = (1, 2) if data_format == "NHWC" else (2, 3)
    mask = np.ones_like(x)
    if lengths is not None:
        mask *= (np.arange(x.shape[1]) < lengths[:, None])[:, :, None]
    share = mask / np.maximum(mask.sum(axes, keepdims=True), 1)
    return (share * x).sum(axes), lambda dy: {"x": share * np.expand_dims(dy, axes)}
