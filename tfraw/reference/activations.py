"""Activations and their derivatives."""

import math

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats


@in_floats
def relu(x: Array) -> Result:
    return np.maximum(x, 0), lambda dy: {"x": dy * (x > 0)}


@in_floats
def leaky_relu(x: Array, slope: float = 0.2) -> Result:
    steepness = np.where(x > 0, 1, slope)
    return x * steepness, lambda dy: {"x": dy * steepness}


@in_floats
def gelu(x: Array, approximate: bool = False) -> Result:
    if approximate:
        curve = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
        density = (1 - curve**2) * math.sqrt(2 / math.pi) * (1 + 3 * 0.044715 * x**2) / 2
    else:
        curve = np.vectorize(math.erf)(x / math.sqrt(2))
        density = np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)
    cumulative = (1 + curve) / 2
    return x * cumulative, lambda dy: {"x": dy * (cumulative + x * density)}


@in_floats
def silu(x: Array) -> Result:
    gate, _ = sigmoid(x)
    return x * gate, lambda dy: {"x": dy * (gate + x * gate * (1 - gate))}


@in_floats
def sigmoid(x: Array) -> Result:
    y = np.exp(-np.logaddexp(0, -x))  # 1 / (1 + exp(-x)), without overflow
    return y, lambda dy: {"x": dy * y * (1 - y)}


@in_floats
def tanh(x: Array) -> Result:
    y = np.tanh(x)
    return y, lambda dy: {"x": dy * (1 - y**2)}


@in_floats
def softmax(logits: Array) -> Result:
    powers = np.exp(logits - logits.max(-1, keepdims=True))  # the shift cancels, and none overflows
    y = powers / powers.sum(-1, keepdims=True)
    return y, lambda dy: {"logits": y * (dy - (dy * y).sum(-1, keepdims=True))}


@in_floats
def antirectifier(x: Array) -> Result:
    centred = x - x.mean(-1, keepdims=True)
    norm = np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-6)
    unit = centred / norm

    def backward(dy: Array) -> Gradients:
        d_positive, d_negative = np.split(dy, 2, axis=-1)
        d_unit = d_positive * (unit > 0) - d_negative * (unit < 0)
        # Normalising ignores a change along the row itself, and centring ignores a common one.
        d_centred = (d_unit - unit * (d_unit * unit).sum(-1, keepdims=True)) / norm
        return {"x": d_centred - d_centred.mean(-1, keepdims=True)}

    return np.concatenate([np.maximum(unit, 0), np.maximum(-unit, 0)], axis=-1), backward
