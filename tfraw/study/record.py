"""Every op's output and gradient for one batch, by name. The model is not changed or hooked."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.inference.run import RunLike
from tfraw.study.graphs import tracing
from tfraw.study.loaded_model import LoadedModel, load_model, traced
from tfraw.training.step import loss_of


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
        examples = loaded.examples(8)
        inputs, targets = examples.inputs, examples.targets
    return record_batch(loaded, np.asarray(inputs), targets, training, inside)


def record_batch(
    loaded: LoadedModel,
    inputs: np.ndarray,
    targets: Any = None,
    training: bool = False,
    inside: str | None = None,
) -> dict[str, Recorded]:
    network = loaded.network.with_settings(precision="float32")
    data = network.preprocessing
    if inputs.shape[1:] != data.shape or (inputs.dtype.kind == "f") != (data.dtype == "float32"):
        raise TfrawError(
            f"the inputs are {inputs.dtype} {list(inputs.shape)}; "
            f"expected a batch of {data.dtype} {list(data.shape)}, unscaled"
        )
    kinds = {}

    def forward_and_backward(x: tf.Tensor) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
        outputs = network(x, training=training, key=ops.Key(network.settings.seed))
        tensors = {}
        for node in tracing.nodes(x, outputs):
            tensors[node.name], kinds[node.name] = node.output, node.kind
        for operation in tracing.leading_to(outputs) if inside else ():
            if re.search(inside or "", operation.name) and operation.outputs[0].dtype.is_floating:
                tensors[operation.name] = operation.outputs[0]
                kinds[operation.name] = operation.type
        if targets is None:
            last = network.task.final(outputs)
            objective = tf.reduce_sum(tf.reduce_max(last, axis=-1))
        else:
            objective = loss_of(network, outputs, network.batch(x, targets))
        # Unlike a tape, the graph can give a gradient for a tensor that nobody thought to watch.
        gradients = tf.gradients(objective, list(tensors.values()), unconnected_gradients="zero")
        return {
            name: (tensors[name], tf.convert_to_tensor(g))
            for name, g in zip(tensors, gradients, strict=True)
        }

    batch = tf.constant(inputs.astype(data.dtype))
    with tracing.in_full_view():
        function = traced(forward_and_backward).get_concrete_function(batch)
    with loaded.unchanged():
        values = function(batch)
    return {
        name: Recorded(kind, values[name][0].numpy(), values[name][1].numpy())
        for name, kind in kinds.items()
    }
