"""A step that a user wrote, as for a GAN. The model holds its optimizers."""

import inspect
import re
from annotationlib import Format
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops, tuned
from tfraw.custom_code import blamed_on, load_from_file
from tfraw.errors import TfrawError, listed
from tfraw.layers import named_variables
from tfraw.training.experiments import restoring
from tfraw.training.network import Network
from tfraw.training.run_step import Step
from tfraw.training.step import Batch

_NAME = re.compile(r"(?!(step|seconds|gradients|(train|validation)_\w+)$)[^\W\d][\w/ .-]*")


class CustomStep(Step):
    """A user's function. It is tried once, so that its mistakes show before any work is done."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        given = network.custom["step"]
        self.source = load_from_file(given, "step") if isinstance(given, str) else given
        try:
            inspect.signature(self.source, annotation_format=Format.FORWARDREF).bind(1, 2, 3)
        except TypeError:
            raise TfrawError(
                f"the step {network.settings.step} must take (model, batch, key)"
            ) from None
        self.count = tf.Variable(0, dtype=tf.int64, trainable=False, name="step")
        self.names = ()
        self._try()

    def __call__(self, model: tf.Module, batch: Batch, key: ops.Key) -> Mapping[str, Any]:
        name = self.network.settings.step
        # With AutoGraph, since the function may branch on a tensor.
        call = _call if tf.executing_eagerly() else tf.autograph.to_graph(_call)
        with blamed_on(f"the step {name}"):
            scalars = call(self.source, model, batch, key)
        if not isinstance(scalars, Mapping):
            raise TfrawError(
                f"the step {name} returns a {type(scalars).__name__}; expected a dict of scalars "
                "to log, such as {'loss': loss}"
            )
        for label, value in scalars.items():
            _require_loggable(label, value)
        if self.names and set(scalars) != set(self.names):
            raise TfrawError(f"the step {name} must return the same names every time")
        self.names = self.names or tuple(scalars)
        self.count.assign_add(1)
        return scalars

    def _try(self) -> None:
        """Whatever it changes must be saved, or a resumed run would differ from an unbroken one."""
        network, settings = self.network, self.network.settings
        batch = network.batch(*network.preprocessing.dummy_split(settings.batch_size))
        held = [self.count, *network.variables.values()]
        with restoring(held), tuned.plain():
            if settings.mode == "eager":
                self.take(batch)
                strays = []
            else:
                traced = tf.function(lambda: self.take(batch), autograph=False)
                used = traced.get_concrete_function().variables
                strays = [v for v in used if all(v is not each for each in held)]
            if len(named_variables(network.model)) != len(network.variables):
                raise TfrawError(f"the step {settings.step} makes variables; make them in __init__")
            with restoring(strays):  # reading them is fine, as with a teacher's weights
                before = [variable.numpy() for variable in strays]
                if strays:
                    traced()
                pairs = zip(strays, before, strict=True)
                changed = [v.name for v, old in pairs if not np.array_equal(v.numpy(), old)]
        if changed:
            raise TfrawError(
                f"the step {settings.step} changes variables that the model does not hold "
                f"({listed(changed)}), which would not be saved; make each optimizer, from "
                "tfraw.optimizers, an attribute of the model"
            )


def _call(function: Any, model: tf.Module, batch: Batch, key: ops.Key) -> Any:
    return function(model, batch, key)


def _require_loggable(name: Any, value: Any) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise TfrawError(
            f"the step returns {name!r}, which cannot name a column of metrics.csv; use a plain "
            "name of your own, such as generator_loss, or loss for the training loss"
        )
    if not (tf.is_tensor(value) or isinstance(value, int | float | np.number)):
        raise TfrawError(f"the step's {name} is a {type(value).__name__}; expected one number")
    if (tensor := tf.convert_to_tensor(value)).dtype == tf.string:
        raise TfrawError(f"the step's {name} is text; expected one number")
    if (shape := tensor.shape).rank:
        raise TfrawError(
            f"the step's {name} has shape {shape}; expected one number, such as a mean"
        )
