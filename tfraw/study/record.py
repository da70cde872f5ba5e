"""Every op's output and gradient for one batch, by name. The model is not changed or hooked."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.inference.run import RunLike
from tfraw.study.graphs import tracing
from tfraw.study.loaded_model import LoadedModel, load_model, traced
from tfraw.training.network import Network


@dataclass(frozen=True)
class Recorded:
    op: str
    output: np.ndarray
    gradient: np.ndarray  # of the objective, by the output


def record(
    run: RunLike | None = None,
    inputs: Any = None,
    targets: Any = None,
    *,
    training: bool = False,
    inside: str | None = None,
    **settings: Any,
) -> dict[str, Recorded]:
    """Run a batch through a run's network, or a fresh one, and keep what each op of `summary` did.

    `inputs` are as a split stores them; unset, they are a few training examples. The gradients are
    the loss's, or with no `targets` those of each example's highest output. `inside` is a regular
    expression for TensorFlow operations to keep as well, such as "forget_gate".
    """
    loaded = load_model(run, settings)
    if inputs is None:
        examples = loaded.examples(2 if loaded.network.settings.sizes else 8)
        inputs, targets = examples.inputs, examples.targets
    return record_batch(loaded, np.asarray(inputs), targets, training, inside)


def record_batch(
    loaded: LoadedModel,
    inputs: np.ndarray,
    targets: Any = None,
    training: bool = False,
    inside: str | None = None,
) -> dict[str, Recorded]:
    data = loaded.network.preprocessing
    if inputs.shape[1:] != data.shape or (inputs.dtype.kind == "f") != (data.dtype == "float32"):
        raise TfrawError(
            f"the inputs are {inputs.dtype} {list(inputs.shape)}; "
            f"expected a batch of {data.dtype} {list(data.shape)}, unscaled"
        )
    network, batch = loaded.network, tf.constant(inputs.astype(data.dtype))

    def objective(outputs: tf.Tensor) -> tf.Tensor:
        if targets is None:
            return tf.reduce_sum(tf.reduce_max(network.task.final(outputs), axis=-1))
        return network.objective(outputs, network.batch(batch, targets))

    record_one = recorder(network, objective, [batch], training, inside)
    with loaded.unchanged():
        return record_one(batch)


def recorder(
    network: Network,
    objective: Callable[..., tf.Tensor],
    specs: list[Any],
    training: bool = False,
    inside: str | None = None,
) -> Callable[..., dict[str, Recorded]]:
    """A function of a batch, traced once. Any further arguments go to `objective(outputs, ...)`."""
    network, kinds = network.with_settings(precision="float32"), {}

    def forward_and_backward(x: tf.Tensor, *rest: tf.Tensor) -> dict[str, Any]:
        outputs = network(x, training=training, key=ops.Key(network.settings.seed))
        tensors = {}
        for node in tracing.nodes(x, outputs):
            tensors[node.name], kinds[node.name] = node.output, node.kind
        for operation in tracing.leading_to(outputs) if inside else ():
            if re.search(inside or "", operation.name) and operation.outputs[0].dtype.is_floating:
                tensors[operation.name] = operation.outputs[0]
                kinds[operation.name] = operation.type
        total = objective(outputs, *rest)
        # Unlike a tape, the graph can give a gradient for a tensor that nobody thought to watch.
        gradients = tf.gradients(total, list(tensors.values()), unconnected_gradients="zero")
        return {
            name: (tensors[name], tf.convert_to_tensor(g))
            for name, g in zip(tensors, gradients, strict=True)
        }

    with tracing.in_full_view():
        function = traced(forward_and_backward).get_concrete_function(*specs)

    def record_one(*arguments: Any) -> dict[str, Recorded]:
        values = function(*map(tf.convert_to_tensor, arguments))
        return {
            name: Recorded(kind, *(each.numpy() for each in values[name]))
            for name, kind in kinds.items()
        }

    return record_one
