"""Convolution and pooling: both slide a window over images."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats, through_channels_last

Pair = int | tuple[int, int]
Padding = str | int | tuple[tuple[int, int], tuple[int, int]]


def windows(
    x: Array, size: Any, strides: Pair, padding: Padding, dilations: Pair = 1, fill: float = 0.0
) -> tuple[Array, Callable[[Array], Array]]:
    """Every window of every image, [batch, rows, columns, u, v, channels], and the way back.

    The way back takes a gradient for each place in each window, and adds it onto its pixel.
    """
    pads: list[Any] = []
    places = []
    per_axis = (np.broadcast_to(pair, 2) for pair in (size, strides, dilations))
    for axis, (side, taps, stride, dilation) in enumerate(
        zip(x.shape[1:3], *per_axis, strict=True)
    ):
        span = (taps - 1) * dilation + 1
        if padding == "SAME":
            missing = max(0, (math.ceil(side / stride) - 1) * stride + span - side)
            pads.append((missing // 2, missing - missing // 2))  # the odd one goes after
        else:
            pads.append(_pixels(padding)[axis])
        count = (side + sum(pads[-1]) - span) // stride + 1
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
    padding: Padding = "SAME",
    dilations: Pair = 1,
    data_format: str = "NHWC",
) -> Result:
    if data_format == "NCHW":
        return through_channels_last(conv2d, x, kernel, bias, strides, padding, dilations)
    patches, add_back = windows(x, kernel.shape[:2], strides, padding, dilations)
    # Group g of the filters sees only group g of the channels. Usually there is just one.
    groups = x.shape[-1] // kernel.shape[2]
    seen = patches.reshape(*patches.shape[:-1], groups, -1)
    weights = kernel.reshape(*kernel.shape[:-1], groups, -1)
    y = np.einsum("nijuvgc,uvcgf->nijgf", seen, weights).reshape(*patches.shape[:3], -1)

    def backward(dy: Array) -> Gradients:
        by_group = dy.reshape(*dy.shape[:-1], groups, -1)
        d_patches = np.einsum("nijgf,uvcgf->nijuvgc", by_group, weights).reshape(patches.shape)
        d_kernel = np.einsum("nijuvgc,nijgf->uvcgf", seen, by_group).reshape(kernel.shape)
        gradients = {"x": add_back(d_patches), "kernel": d_kernel}
        return gradients if bias is None else {**gradients, "bias": dy.sum((0, 1, 2))}

    return (y if bias is None else y + bias), backward


@in_floats
def conv2d_transpose(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    strides: Pair = 1,
    padding: Padding = "SAME",
    dilations: Pair = 1,
    data_format: str = "NHWC",
) -> Result:
    if data_format == "NCHW":
        return through_channels_last(conv2d_transpose, x, kernel, bias, strides, padding, dilations)
    window = kernel.shape[:2], strides, padding, dilations
    sides = np.array(x.shape[1:3]) * strides
    if padding != "SAME":
        spans = (np.array(kernel.shape[:2]) - 1) * dilations + 1
        sides += spans - strides - _pixels(padding).sum(1)
    # The convolution's two passes change places: forward adds windows up, and backward reads them.
    _, add_back = windows(np.zeros([len(x), *sides, kernel.shape[2]], x.dtype), *window)
    y = add_back(np.einsum("nijc,uvfc->nijuvf", x, kernel))

    def backward(dy: Array) -> Gradients:
        patches, _ = windows(dy, *window)
        gradients = {
            "x": np.einsum("nijuvf,uvfc->nijc", patches, kernel),
            "kernel": np.einsum("nijuvf,nijc->uvfc", patches, x),
        }
        return gradients if bias is None else {**gradients, "bias": dy.sum((0, 1, 2))}

    return (y if bias is None else y + bias), backward


@in_floats
def max_pool(
    x: Array,
    size: Pair = 2,
    strides: Pair | None = None,
    padding: Padding = "SAME",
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
    padding: Padding = "SAME",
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


def _pixels(padding: Padding) -> Array:
    """[[top, bottom], [left, right]], for any padding but SAME."""
    return np.broadcast_to(0 if padding == "VALID" else padding, [2, 2])
