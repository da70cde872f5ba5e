"""Find where a non-finite number first appears, and say what to do about it."""

import numpy as np
import tensorflow as tf

from tfraw import ops, tuned
from tfraw.errors import DivergedError
from tfraw.training.network import Network
from tfraw.training.step import Batch, loss_of


def overflowed(network: Network) -> str | None:
    """The first variable that is not finite, if any."""
    variables = network.variables.items()
    return next((name for name, v in variables if not np.isfinite(v.numpy()).all()), None)


def first_non_finite(network: Network, batch: Batch, key: ops.Key | None) -> str:
    """Name the weight, or else the first op of the forward pass, that holds a NaN or an infinity.

    With a key the pass is a training one. An empty string means that everything is finite.
    """
    if name := overflowed(network):
        return f"the update before it overflowed {name}"
    operations: list[tf.Operation] = []

    @tf.function(autograph=False)
    def finite_everywhere(batch: Batch) -> list[tf.Tensor]:
        loss = loss_of(network, network(batch.inputs, training=key is not None, key=key), batch)
        # A graph lists its operations in the order that the code made them.
        computed = [op for op in loss.graph.get_operations() if op.inputs]
        tensors = [tensor for op in computed for tensor in op.outputs if tensor.dtype.is_floating]
        operations.extend(tensor.op for tensor in tensors)
        return [tf.reduce_all(tf.math.is_finite(tensor)) for tensor in tensors]

    with tuned.plain():
        verdicts = finite_everywhere(batch)
    for operation, is_finite in zip(operations, verdicts, strict=True):
        if not is_finite:
            return (
                f"the first op to give a NaN or an infinity was {operation.name} ({operation.type})"
            )
    return ""


def diverged(
    network: Network, what: str, step: int, culprit: str, saved_step: int | None
) -> DivergedError:
    """The error that ends a run whose `what` is not finite at `step`."""
    rate = network.settings.learning_rate
    if step > 1 or "update" in culprit:
        way_out = f"try `learning_rate={rate / 10:g}`, or `clip_norm=1`"
        cause = f"The learning rate is probably too high: {way_out}."
    else:
        cause = "No weight had been updated yet, so look at the data and the model's arithmetic."
    if saved_step is not None:
        cause += f" The last good checkpoint, of step {saved_step}, is kept."
    where = f": {culprit}" if culprit else ""
    return DivergedError(f"{what} is not finite at step {step}{where}. {cause}")
