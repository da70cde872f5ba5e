"""Batch, layer, RMS and group normalisation."""

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats


@in_floats
def normalize(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array,
    beta: Array,
    epsilon: float = 1e-3,
    axis: int = -1,
) -> Result:
    others = _other_axes(x, axis)
    mean, variance, gamma, beta = (np.expand_dims(v, others) for v in (mean, variance, gamma, beta))
    deviation = np.sqrt(variance + epsilon)
    standard = (x - mean) / deviation

    def backward(dy: Array) -> Gradients:
        dx = dy * gamma / deviation
        return {
            "x": dx,
            "mean": -dx.sum(others),
            "variance": -(dx * standard / (2 * deviation)).sum(others),
            "gamma": (dy * standard).sum(others),
            "beta": dy.sum(others),
        }

    return standard * gamma + beta, backward


@in_floats
def batch_norm(
    x: Array, gamma: Array, beta: Array, epsilon: float = 1e-3, axis: int = -1
) -> Result:
    others = _other_axes(x, axis)
    mean, variance = x.mean(others), x.var(others)
    y, normalize_backward = normalize(x, mean, variance, gamma, beta, epsilon, axis)

    def backward(dy: Array, *_: Array) -> Gradients:  # the two statistics carry no gradient
        # x reaches y three ways: directly, through the mean, and through the variance.
        d = normalize_backward(dy)
        count = x.size / x.shape[axis]
        d_mean, d_variance = (np.expand_dims(d[name], others) for name in ("mean", "variance"))
        centred = x - np.expand_dims(mean, others)
        dx = d["x"] + d_mean / count + d_variance * 2 * centred / count
        return {"x": dx, "gamma": d["gamma"], "beta": d["beta"]}

    return (y, mean, variance), backward


@in_floats
def layer_norm(x: Array, gamma: Array, beta: Array | None = None, epsilon: float = 1e-5) -> Result:
    deviation = np.sqrt(x.var(-1, keepdims=True) + epsilon)
    standard = (x - x.mean(-1, keepdims=True)) / deviation

    def backward(dy: Array) -> Gradients:
        # Whatever would only shift or stretch a row is undone, so it is taken out of the gradient.
        d, rows = dy * gamma, _other_axes(x, -1)
        dx = d - d.mean(-1, keepdims=True) - standard * (d * standard).mean(-1, keepdims=True)
        gradients = {"x": dx / deviation, "gamma": (dy * standard).sum(rows)}
        return gradients if beta is None else {**gradients, "beta": dy.sum(rows)}

    return standard * gamma + (0 if beta is None else beta), backward


@in_floats
def rms_norm(x: Array, gamma: Array, epsilon: float = 1e-5) -> Result:
    size = np.sqrt((x**2).mean(-1, keepdims=True) + epsilon)
    unit = x / size

    def backward(dy: Array) -> Gradients:
        d = dy * gamma  # only a stretch of the row is undone, and not a shift
        dx = (d - unit * (d * unit).mean(-1, keepdims=True)) / size
        return {"x": dx, "gamma": (dy * unit).sum(_other_axes(x, -1))}

    return unit * gamma, backward


@in_floats
def group_norm(
    x: Array, gamma: Array, beta: Array, groups: int = 32, epsilon: float = 1e-5
) -> Result:
    def group_mean(values: Array) -> Array:
        """For each value, the mean of its example's group."""
        by_group = values.reshape(len(x), -1, groups, x.shape[-1] // groups)
        means = by_group.mean((1, 3), keepdims=True)
        return np.broadcast_to(means, by_group.shape).reshape(x.shape)

    centred = x - group_mean(x)
    deviation = np.sqrt(group_mean(centred**2) + epsilon)
    standard = centred / deviation

    def backward(dy: Array) -> Gradients:  # as layer_norm's, with a group for a row
        d, others = dy * gamma, _other_axes(x, -1)
        dx = (d - group_mean(d) - standard * group_mean(d * standard)) / deviation
        return {"x": dx, "gamma": (dy * standard).sum(others), "beta": dy.sum(others)}

    return standard * gamma + beta, backward


def _other_axes(x: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(x.ndim) if other != axis % x.ndim)
