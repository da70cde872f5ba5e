"""Losses, penalties and accuracy."""

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats, no_gradient


@in_floats
def categorical_cross_entropy(logits: Array, targets: Array, smoothing: float = 0.0) -> Result:
    log_p = logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
    smoothed = (1 - smoothing) * targets + smoothing / logits.shape[-1]

    def backward(dy: Array) -> Gradients:
        # For targets that sum to 1 this is the famous "probabilities minus targets".
        error = np.exp(log_p) * smoothed.sum(-1, keepdims=True) - smoothed
        return {
            "logits": dy[..., None] * error,
            "targets": -dy[..., None] * (1 - smoothing) * log_p,
        }

    return -(smoothed * log_p).sum(-1), backward


@in_floats
def sparse_cross_entropy(logits: Array, labels: Array, smoothing: float = 0.0) -> Result:
    one_hot = np.arange(logits.shape[-1]) == labels[..., None]
    y, backward = categorical_cross_entropy(logits, one_hot, smoothing)
    return y, lambda dy: {"logits": backward(dy)["logits"]}


@in_floats
def binary_cross_entropy(logits: Array, targets: Array) -> Result:
    log_p, log_not_p = -np.logaddexp(0, -logits), -np.logaddexp(0, logits)

    def backward(dy: Array) -> Gradients:
        each = dy[..., None] / logits.shape[-1]
        return {"logits": each * (np.exp(log_p) - targets), "targets": each * (log_not_p - log_p)}

    return -(targets * log_p + (1 - targets) * log_not_p).mean(-1), backward


@in_floats
def mean_squared_error(predictions: Array, targets: Array) -> Result:
    def backward(dy: Array) -> Gradients:
        slope = dy[..., None] * 2 * (predictions - targets) / predictions.shape[-1]
        return {"predictions": slope, "targets": -slope}

    return ((predictions - targets) ** 2).mean(-1), backward


@in_floats
def correct(logits: Array, labels: Array) -> Result:
    return (logits.argmax(-1) == labels).astype(logits.dtype), no_gradient


def accuracy(logits: Array, labels: Array) -> Result:
    return np.mean(logits.argmax(-1) == labels), no_gradient


@in_floats
def l1_penalty(weights: Array, strength: float = 0.01) -> Result:
    y = strength * np.abs(weights).sum()
    return y, lambda dy: {"weights": dy * strength * np.sign(weights)}


@in_floats
def l2_penalty(weights: Array, strength: float = 0.01) -> Result:
    return strength * (weights**2).sum(), lambda dy: {"weights": dy * 2 * strength * weights}
