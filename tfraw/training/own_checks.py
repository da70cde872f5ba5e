"""Try a user's model or task once, so that its mistakes show before any work is done."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError, listed
from tfraw.layers import BatchNorm, Dropout, named_variables
from tfraw.layers.layer import accepted
from tfraw.models.own import blamed_on

if TYPE_CHECKING:
    from tfraw.training.network import Network


def flaw_of(network: Network) -> str | None:
    """Why the model would run, and yet learn wrongly. A model that cannot run raises instead."""
    name, data = network.settings.model, network.preprocessing
    network = network.with_settings(precision="float32")
    used: list[tf.Variable] = []

    def call(inputs: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            outputs = network(inputs, training, ops.Key(0))
            total = tf.reduce_sum(outputs)
        used.extend(tape.watched_variables())
        slopes = tape.gradient(total, [] if training else list(network.trainable.values()))
        return outputs, tf.linalg.global_norm([tf.zeros([], total.dtype), *slopes])

    attempt: Any = call
    examples = data.made_up_split(2)
    if network.settings.mode != "eager":
        traced = tf.function(call, autograph=False)
        traced.get_concrete_function(network.input_spec(2), True)
        attempt = traced.get_concrete_function(network.input_spec(), False)
    with blamed_on(f"running {name} in {network.dtype.name}"):
        outputs, slope_of_the_sum = attempt(tf.constant(examples.inputs), False)

    if len(named_variables(network.model)) != len(network.variables):
        raise TfrawError(f"{name} makes variables when it is called; make them all in __init__")
    if outputs.shape != (expected := (2, *network.task.output_shape)):
        raise TfrawError(
            f"for a batch of 2, {name} returns shape {outputs.shape}; "
            f"expected outputs of shape {expected}"
        )
    batch = network.batch(examples.inputs, examples.targets)
    with blamed_on(f"the loss of {network.settings.task}"):
        losses = network.task.loss(outputs, batch.targets)
    if np.shape(losses) != batch.weights.shape:
        raise TfrawError(
            f"for a batch of 2, the loss of {network.settings.task} has shape {np.shape(losses)}; "
            f"expected one for each target, {batch.weights.shape}, so take no mean over the batch"
        )
    if (
        network.task.smoothing
        and np.array_equal(losses, replace(network.task, smoothing=0).loss(outputs, batch.targets))
        and np.ptp(outputs)
    ):
        raise TfrawError("`label_smoothing` does nothing, as your loss ignores self.smoothing")
    needs_mode = any(isinstance(each, Dropout | BatchNorm) for each in network.model.submodules)
    if needs_mode and not accepted(network.model, {"training"}):
        return (
            f"{name} has dropout or batch normalisation, which would stay off; give __call__ the "
            "arguments training and key, and pass them on"
        )
    if layers := _keras_layers(network.model):
        return (
            f"{name} holds a Keras layer ({listed(layers)}), whose weights would be neither "
            "trained nor saved; use tfraw.layers, or tf.Variables"
        )
    known = {variable.ref() for variable in network.variables.values()}
    if strays := {f"{v.name} {v.shape}" for v in used if v.ref() not in known}:
        return (
            f"{name} uses variables that it does not hold ({listed(sorted(strays))}), which would "
            "be neither trained nor saved; make them attributes, in __init__"
        )
    if not network.trainable:
        raise TfrawError(f"{name} has no trainable variables; make them in __init__, as attributes")
    # Logits may sum to 1 by chance, but then a change of the weights would change the sum.
    if np.allclose(np.sum(np.abs(outputs), -1), 1, atol=0.02) and slope_of_the_sum < 0.1:
        return (
            f"{name} returns a softmax, and the loss and predict apply another, so it would learn "
            "badly and report wrong probabilities; return the logits"
        )
    return None


def _keras_layers(model: tf.Module) -> list[str]:
    """The attributes that hold one with weights. `tf.Module` does not track them."""
    return [
        f"{attribute} = {type(value).__name__}"
        for module in (model, *model.submodules)
        for attribute, nest in vars(module).items()
        for value in tf.nest.flatten(nest)
        if not attribute.startswith("_self_")
        and not isinstance(value, tf.Module)
        and any(base.__module__.startswith("keras.") for base in type(value).__mro__)
        and getattr(value, "weights", None)
    ]
