"""A few made-up inputs and a network's outputs for them, saved beside its weights.

Weights that fit a model by name and shape may still have been trained in another function: with a
sigmoid in place of its ReLU, say. Only the outputs can tell.
"""

import numpy as np
import tensorflow as tf

from tfraw.training.scoring import Evaluator

# Of the largest output. Another device rounds differently, and a GPU to as few as 10 bits.
_TOLERANCE = {"float32": 0.005, "bfloat16": 0.05}


def measure(evaluator: Evaluator) -> dict[str, tf.Variable]:
    """The probe, to be saved. A model that is random even in evaluation has none."""
    inputs = evaluator.network.preprocessing.made_up(2).inputs
    outputs = evaluator.logits(inputs)
    if not np.array_equal(outputs, evaluator.logits(inputs)):
        return {}
    return {"inputs": tf.Variable(inputs), "outputs": tf.Variable(outputs)}


def agrees(evaluator: Evaluator, prefix: str) -> bool:
    """Whether the network gives the outputs in the checkpoint, if that has any."""
    reader = tf.train.load_checkpoint(prefix)
    keys = [f"probe/{name}/.ATTRIBUTES/VARIABLE_VALUE" for name in ("inputs", "outputs")]
    if not all(map(reader.has_tensor, keys)):
        return True
    inputs, saved = map(reader.get_tensor, keys)
    if not evaluator.network.input_spec().is_compatible_with(tf.constant(inputs)):
        return False
    allowed = _TOLERANCE[evaluator.network.settings.precision] * np.abs(saved).max() + 1e-6
    return bool(np.allclose(evaluator.logits(inputs), saved, rtol=0, atol=allowed))
