"""`freeze`: layers that do not learn."""

import re
from collections.abc import Collection

import tensorflow as tf

from tfraw.errors import TfrawError, listed
from tfraw.layers import BatchNorm, named_variables


def freeze(model: tf.Module, layers: str | None) -> dict[str, tf.Variable]:
    """The variables that are left for the optimizer. A frozen BatchNorm only evaluates."""
    variables = named_variables(model)
    frozen = {
        id(variables[name])
        for layer in (layers.split(",") if layers and layers != "none" else ())
        for name in variables_of(layer.strip(), variables, "`freeze` takes layers")
    }
    for module in model.submodules if frozen else ():
        if isinstance(module, BatchNorm) and id(module.moving_mean) in frozen:
            module.is_frozen = True
    trainable = {name: v for name, v in variables.items() if v.trainable and id(v) not in frozen}
    if frozen and not trainable:
        raise TfrawError("`freeze` leaves nothing to train; drop a layer from it")
    return trainable


def variables_of(layer: str, names: Collection[str], why: str) -> list[str]:
    """The names of a layer's variables: conv1/kernel, or in a written-out model conv1_kernel."""
    pattern = re.compile(rf"(.*/)?{re.escape(layer)}([/_].*)?")
    if not (found := list(filter(pattern.fullmatch, names))):
        layers = dict.fromkeys(re.sub(r"/[^/]*$|_[^/_]*$", "", name) for name in names)
        raise TfrawError(f"{why}, and none is named {layer!r}; there are {listed(layers, 30)}")
    return found
