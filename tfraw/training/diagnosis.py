"""Find the op where a NaN or an infinity was born, and say what to do about it."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfraw import ops, tuned
from tfraw.errors import DivergedError, TfrawError
from tfraw.training.network import Network
from tfraw.training.step import Batch

_HUGE = 1e8  # no healthy network computes such a number


class Culprit(NamedTuple):
    what: str  # that is not finite
    where: str = ""
    is_overflow: bool = True  # rather than, say, the root of a negative number


def is_finite(network: Network) -> bool:
    return all(np.isfinite(variable.numpy()).all() for variable in network.variables.values())


def examine(network: Network, batch: Batch, key: ops.Key | None) -> Culprit:
    """What goes wrong with a batch: in a training step if there is a key, else in validation."""
    tensors: list[tf.Tensor] = []
    results: dict[str, tf.Tensor] = {}
    forward: set[str] = set()

    # Under XLA too, if that trained it: the two differ in where a NaN times zero is zero.
    @tf.function(jit_compile=network.settings.mode == "xla", autograph=False)
    def largest_values(batch: Batch) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = network.objective(network(batch.inputs, key is not None, key), batch)
        results["the loss" if key else "the validation loss"] = loss
        forward.update(each.name for op in loss.graph.get_operations() for each in op.outputs)
        for name, gradient in tape.gradient(loss, network.trainable if key else {}).items():
            results[f"the gradient of {name}"] = tf.convert_to_tensor(gradient)
        computed = (op for op in loss.graph.get_operations() if op.inputs)
        tensors.extend(each for op in computed for each in op.outputs if each.dtype.is_floating)
        sizes = (tf.abs(tf.cast(each, tf.float32)) for each in tensors)
        return [tf.reduce_max(tf.where(tf.math.is_nan(size), np.inf, size)) for size in sizes]

    try:
        with tuned.plain():
            sizes = [float(size) for size in largest_values(batch)]
    except TfrawError:  # a model that only runs eagerly has no graph to search
        return Culprit("the loss or a gradient", is_overflow=False)
    bad = [tensor.name for tensor, size in zip(tensors, sizes, strict=True) if size == np.inf]
    for what, tensor in results.items():
        if tensor.name in bad:
            # A NaN that `tf.where` keeps out of the loss is not at fault in the forward pass.
            side = "backward" if "gradient" in what else "forward"
            suspects = set(bad) - (forward if side == "backward" else set())
            while sources := [each for each in tensor.op.inputs if each.name in suspects]:
                tensor = sources[0]
            where = f"it began in the {side} op {tensor.op.name} ({tensor.op.type})"
            return Culprit(what, where, any(_HUGE < size < np.inf for size in sizes))
    return Culprit("a weight", "the update overflowed") if key else Culprit("the validation loss")


def diverged(network: Network, culprit: Culprit, step: int, saved: int | None) -> DivergedError:
    """The error that ends the run. `saved` is the step of its last checkpoint."""
    if culprit.is_overflow and (step > 1 or culprit.what == "a weight"):
        lower = f"`learning_rate={network.settings.learning_rate / 10:g}`"
        advice = f"The learning rate is probably too high: try {lower}, or `clip_norm=1`."
    elif "backward" in culprit.where:
        advice = (
            "The loss was finite, so look at that op's derivative. Even the branch that tf.where "
            "leaves out is differentiated: keep the input of a root or a logarithm above 0."
        )
    else:
        advice = "Look at the data and at the model's arithmetic."
    if saved is not None:
        advice += f" The last good checkpoint, of step {saved}, is kept."
    where = f": {culprit.where}" if culprit.where else ""
    return DivergedError(f"{culprit.what} is not finite at step {step}{where}. {advice}")
