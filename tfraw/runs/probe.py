"""A few dummy inputs and a network's outputs for them, saved beside its weights.

Weights that fit a model by name and shape may still have been trained in another function: with a
sigmoid in place of its ReLU, say. Only the outputs can tell.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

# Of the largest output. Another device rounds differently, and a GPU to as few as 10 bits.
_TOLERANCE = {"float32": 0.005, "bfloat16": 0.05}


class Probe(NamedTuple):
    inputs: np.ndarray
    network: Callable[[np.ndarray], np.ndarray]
    precision: str

    def to_save(self) -> dict[str, tf.Variable]:
        outputs = self.network(self.inputs)
        return {"inputs": tf.Variable(self.inputs), "outputs": tf.Variable(outputs)}

    def agrees_with(self, prefix: str) -> bool:
        """Whether the network gives the outputs in a checkpoint, if that has any."""
        reader = tf.train.load_checkpoint(prefix)
        keys = [f"probe/{name}/.ATTRIBUTES/VARIABLE_VALUE" for name in ("inputs", "outputs")]
        if not all(map(reader.has_tensor, keys)):
            return True
        inputs, saved = map(reader.get_tensor, keys)
        if (inputs.shape, inputs.dtype) != (self.inputs.shape, self.inputs.dtype):
            return False
        allowed = _TOLERANCE[self.precision] * np.abs(saved).max() + 1e-6
        return bool(np.allclose(self.network(inputs), saved, rtol=0, atol=allowed))
