"""Find the op where a NaN or an infinity was born, and say what to do about it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfraw import tuned
from tfraw.errors import DivergedError, TfrawError
from tfraw.training.experiments import restoring
from tfraw.training.network import Network
from tfraw.training.run_step import Step
from tfraw.training.step import Batch

_HUGE = 1e8  # no healthy network computes such a number


class Culprit(NamedTuple):
    what: str  # that is not finite
    where: str = ""
    is_overflow: bool = True  # rather than, say, the root of a negative number


def is_finite(network: Network) -> bool:
    return all(np.isfinite(variable.numpy()).all() for variable in network.variables.values())


def examine(network: Network, batch: Batch, step: Step | None) -> Culprit:
    """What goes wrong with a batch: in the next `step`, or without one in validation."""
    tensors: list[tf.Tensor] = []
    results: list[tuple[str, tf.Tensor]] = []  # in the order in which they would be blamed

    # Under XLA too, if that trained it: the two differ in where a NaN times zero is zero.
    @tf.function(jit_compile=network.settings.mode == "xla", autograph=False)
    def largest_values(batch: Batch) -> list[tf.Tensor]:
        if step:
            results.extend(_results_of(step, batch))
        else:
            results.append(("the validation loss", network.objective(network(batch.inputs), batch)))
        computed = (op for op in batch.inputs.graph.get_operations() if op.inputs)
        tensors.extend(each for op in computed for each in op.outputs if each.dtype.is_floating)
        sizes = (tf.abs(tf.cast(each, tf.float32)) for each in tensors)
        return [tf.reduce_max(tf.where(tf.math.is_nan(size), np.inf, size)) for size in sizes]

    try:
        with tuned.plain(), restoring(network.variables.values()):
            sizes = [float(size) for size in largest_values(batch)]
    except TfrawError:  # a model that only runs eagerly has no graph to search
        return Culprit("the loss or a gradient", is_overflow=False)
    bad = {tensor.name for tensor, size in zip(tensors, sizes, strict=True) if size == np.inf}
    for what, tensor in results:
        if tensor.name in bad:
            side, origin = _origin(tensor, bad)
            if "update" in origin.name.split("/"):
                break
            where = f"it began in the {side} op {origin.name} ({origin.type})"
            return Culprit(what, where, any(_HUGE < size < np.inf for size in sizes))
    return Culprit("a weight", "the update overflowed") if step else Culprit("the validation loss")


def _results_of(step: Step, batch: Batch) -> Iterator[tuple[str, tf.Tensor]]:
    """Its scalars, its gradients if it shows them, and whatever it writes into a variable."""
    returned = step.take(batch)
    yield from ((f"the {name}", tf.convert_to_tensor(returned[name])) for name in step.names)
    for name, gradient in zip(step.network.trainable, returned.get("gradients", ()), strict=False):
        yield f"the gradient of {name}", tf.convert_to_tensor(gradient)
    for op in batch.inputs.graph.get_operations():
        if op.type.startswith("Assign"):
            yield "a weight's update", op.inputs[1]


def _origin(tensor: tf.Tensor, bad: set[str]) -> tuple[str, tf.Operation]:
    """Follow bad values upstream, to the side of the tape and the op that made the first."""
    is_backward = False
    while True:
        is_backward |= "gradient_tape" in tensor.name
        # A NaN that `tf.where` keeps out of the loss is not at fault in the forward pass.
        sources = [
            each
            for each in tensor.op.inputs
            if each.name in bad
            if not is_backward or "gradient_tape" in each.name or each.op.type == "AddN"
        ]
        if not sources:
            return "backward" if is_backward else "forward", tensor.op
        tensor = sources[0]


def diverged(network: Network, culprit: Culprit, step: int, saved: int | None) -> DivergedError:
    """The error that ends the run. `saved` is the step of its last checkpoint."""
    if culprit.is_overflow and (step > 1 or culprit.what == "a weight"):
        lower = f"`learning_rate={network.settings.learning_rate / 10:g}`"
        way = "lower it, or clip" if network.settings.step else f"try {lower}, or `clip_norm=1`"
        advice = f"The learning rate is probably too high: {way}."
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
