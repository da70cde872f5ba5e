"""Try a custom model or task, so that its mistakes show before any work is done."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops
from tfraw.custom_code import blamed_on
from tfraw.errors import TfrawError, listed
from tfraw.layers import named_variables
from tfraw.training import experiments
from tfraw.training.custom_model import takes_one_input
from tfraw.training.network import Network


def flaw_of(network: Network) -> str | None:
    """Why the model would run, and yet learn wrongly. A model that cannot run raises instead."""
    name, examples = network.settings.model, network.preprocessing.dummy_split(2)
    network = network.with_settings(precision="float32")
    if not callable(network.model):
        raise TfrawError(f"{name} has no __call__; give it one, or train it with a `step`")
    used: list[tf.Variable] = []
    running = blamed_on(f"running {name} in {network.dtype.name}")
    with running, experiments.perturbed(network.variables):
        with experiments.wrong_modes(training=True) as left_off:
            (in_training := _forward(network, True, used))(examples.inputs)
        with experiments.wrong_modes(training=False) as left_on:
            outputs = (in_evaluation := _forward(network, False, used))(examples.inputs)
        _check_shapes(network, outputs, examples)
        is_random = experiments.is_random(in_evaluation, examples.inputs)
        peeks = network.task.is_causal and any(
            experiments.sees_later_tokens(forward, examples.inputs, len(network.task.classes))
            for forward in (in_evaluation, in_training)
            if not experiments.is_random(forward, examples.inputs)
        )

    if left_off or left_on:
        return (
            f"{name} has a {(left_off or left_on)[0]} that would stay "
            f"{'off in training' if left_off else 'on in evaluation'}; give __call__ the "
            "arguments training and key, and pass them on to every layer"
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
    if is_random:
        return (
            f"{name} is still random when it evaluates, so no score or prediction would repeat; "
            "give __call__ the argument training, and draw random numbers only if it is true"
        )
    if peeks:
        return (
            f"an output of {name} depends on a later token, so it would copy what it must predict. "
            "Give attention causal=True, pad a convolution on the left only, and take no mean or "
            "batch statistics over positions"
        )
    # With its weights perturbed, no row of logits sums to 1 by chance.
    if np.allclose(np.sum(np.abs(outputs), -1), 1, atol=1e-3):
        return (
            f"{name} returns a softmax, and the loss and predict apply another, so it would learn "
            "badly and report wrong probabilities; return the logits"
        )
    return None


def why_unscored(network: Network) -> str | None:
    """Why a model with a custom step cannot be called as the task expects, if it cannot."""
    name, expected = network.settings.model, (2, *network.task.output_shape)
    if not takes_one_input(network.model):
        return f"{name} has no __call__ that takes just a batch of inputs"
    try:
        with experiments.restoring(network.variables.values()):
            outputs = _forward(network, False, [])(network.preprocessing.dummy_inputs(2))
    except TfrawError as error:
        return str(error).splitlines()[0]
    if outputs.shape != expected:
        return f"for a batch of 2, {name} returns shape {outputs.shape}, not {expected}"
    return None


def _forward(network: Network, training: bool, used: list[tf.Variable]) -> experiments.Forward:
    """The network in one mode, run as the run will. The variables that it reads go into `used`."""

    def call(inputs: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            outputs = network(inputs, training, ops.Key(0) if training else None)
        used.extend(tape.watched_variables())
        return outputs

    function: Callable[[tf.Tensor], tf.Tensor] = call
    if network.settings.mode != "eager":
        spec = network.input_spec(2 if training else None)
        function = tf.function(call, autograph=False).get_concrete_function(spec)
    return lambda inputs: function(tf.constant(inputs))


def _check_shapes(network: Network, outputs: tf.Tensor, examples: Any) -> None:
    name, task = network.settings.model, network.task
    if len(named_variables(network.model)) != len(network.variables):
        raise TfrawError(f"{name} makes variables when it is called; make them all in __init__")
    if outputs.shape != (expected := (2, *task.output_shape)):
        raise TfrawError(
            f"for a batch of 2, {name} returns shape {outputs.shape}; "
            f"expected outputs of shape {expected}"
        )
    batch = network.batch(examples.inputs, examples.targets)
    with blamed_on(f"the loss of {network.settings.task}"):
        losses = task.loss(outputs, batch.targets)
    if np.shape(losses) != (expected := np.shape(task.mask(batch.targets))):
        raise TfrawError(
            f"for a batch of 2, the loss of {network.settings.task} has shape {np.shape(losses)}; "
            f"expected one for each target, {expected}, so take no mean over the batch"
        )
    unsmoothed = replace(task, smoothing=0).loss(outputs, batch.targets)
    if task.smoothing and np.array_equal(losses, unsmoothed):
        raise TfrawError("`label_smoothing` does nothing, as your loss ignores self.smoothing")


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
