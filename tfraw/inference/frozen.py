"""A ResNet for serving: constant weights, with each batch normalisation folded into its kernel."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.models.resnet import ConvNorm, ResNet
from tfraw.training.network import Network


def frozen(network: Network) -> Callable[[np.ndarray], np.ndarray]:
    """From stored images to logits, by the weights as they are now.

    oneDNN rearranges a constant kernel only once, and fuses the bias and the ReLU into it.
    """
    if not isinstance(model := network.model, ResNet):
        raise TfrawError("only a resnet can be frozen; use the run's evaluator.logits")
    constants: dict[int, Any] = {id(each): each.numpy() for each in model.variables}
    constants |= {id(m): _folded(m) for m in model.submodules if isinstance(m, ConvNorm)}
    twin = replace(network, forward=copy.deepcopy(model, constants))  # with these as its parts
    traced = tf.function(twin.__call__, autograph=False).get_concrete_function(twin.input_spec())
    return lambda images: traced(tf.constant(images)).numpy()


def _folded(layer: ConvNorm) -> ConvNorm:
    """In evaluation, norm(y) = factor * y + shift. The factor can scale the kernel instead."""
    zeros = tf.zeros([1, layer.kernel.shape[3]])
    shift, one = (layer.norm(y)[0].numpy() for y in (zeros, zeros + 1))
    twin: Any = copy.copy(layer)
    twin.kernel = layer.kernel.numpy() * (one - shift)
    twin.norm = lambda y, _: tf.nn.bias_add(y, shift)
    return twin
