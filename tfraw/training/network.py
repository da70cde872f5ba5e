"""A model together with what stands between it and stored data: scaling, augmentation, types."""

import copy
import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfraw import devices, models, ops
from tfraw.config.settings import Settings, is_custom
from tfraw.custom_code import load_from_file
from tfraw.data.dataset import Preprocessing
from tfraw.errors import TfrawError, TfrawWarning, listed
from tfraw.layers import BatchNorm, named_variables
from tfraw.tasks import Task
from tfraw.training import custom_checks, custom_model


class Batch(NamedTuple):
    """`weights` is each target's share of the loss: 0 for padding; the global sum is 1."""

    inputs: tf.Tensor
    targets: tf.Tensor
    weights: tf.Tensor


class Network:
    """Called with inputs as a split stores them (bytes, features or token ids); returns outputs.

    `own` has the user's model, optimizer or task, where the settings call for one. No file is ever
    run just because the settings name it.
    """

    @devices.memory_explained()
    def __init__(
        self,
        settings: Settings,
        preprocessing: Preprocessing,
        own: Mapping[str, Any] | None = None,
        dtype: tf.DType = tf.float32,
        will_train: bool = False,
    ) -> None:
        self.settings, self.preprocessing, self.dtype = settings, preprocessing, dtype
        self.own, self.is_own = own or {}, is_custom(settings.model)
        fitted = {**vars(preprocessing.task), "smoothing": settings.label_smoothing}
        task = self.own.get("task", type(preprocessing.task))
        task = load_from_file(task, "task") if isinstance(task, str) else task
        self.task: Task = task(**fitted)
        self.model = self._build()
        self.forward = custom_model.adapted(self.model) if self.is_own else self.model
        self.variables = named_variables(self.model)
        self.trainable = {name: v for name, v in self.variables.items() if v.trainable}
        if settings.freeze:
            self._freeze([layer.strip() for layer in settings.freeze.split(",")])
        if self.own.keys() & {"model", "task"} and (flaw := custom_checks.flaw_of(self)):
            if will_train:
                raise TfrawError(flaw)
            warnings.warn(flaw, TfrawWarning, stacklevel=2)

    @property
    def parameters(self) -> int:
        return sum(
            math.prod(variable.shape) for variable in self.variables.values() if variable.trainable
        )

    def variables_of(self, layer: str, why: str) -> list[str]:
        """The names of a layer's variables: conv1/kernel, or in a model by hand conv1_kernel."""
        is_its = re.compile(rf"(.*/)?{re.escape(layer)}([/_].*)?")
        if not (names := list(filter(is_its.fullmatch, self.variables))):
            layers = dict.fromkeys(re.sub(r"/[^/]*$|_[^/_]*$", "", name) for name in self.variables)
            raise TfrawError(f"{why}, and none is named {layer!r}; there are {listed(layers, 30)}")
        return names

    def is_finite(self) -> bool:
        return all(np.isfinite(variable.numpy()).all() for variable in self.variables.values())

    def with_settings(self, **changes: Any) -> Network:
        """The same model and variables, run another way."""
        other = copy.copy(self)
        other.settings = replace(self.settings, **changes)
        return other

    def input_spec(self, batch_size: int | None = None) -> tf.TensorSpec:
        return tf.TensorSpec(
            [batch_size, *self.preprocessing.shape], self.preprocessing.dtype, "inputs"
        )

    def batch(self, inputs: Any, targets: Any) -> Batch:
        """The batch for some rows of a split."""
        targets = tf.convert_to_tensor(targets)
        is_real = tf.cast(self.task.is_real(targets), self.dtype)
        targets = tf.cast(targets, self.dtype) if targets.dtype.is_floating else targets
        return Batch(tf.convert_to_tensor(inputs), targets, is_real / tf.reduce_sum(is_real))

    def __call__(
        self, inputs: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        x, settings = self.scaled(inputs), self.settings
        warps = (settings.shift, settings.rotate, settings.scale, settings.flip)
        if training and key is not None and any(warps):
            x = ops.augment(x, key.fold(0), *warps)
        if settings.precision == "bfloat16" and x.dtype == tf.float32:
            x = tf.cast(x, tf.bfloat16)
        outputs = self.forward(x, training=training, key=None if key is None else key.fold(1))
        return tf.cast(outputs, self.dtype)

    def scaled(self, inputs: tf.Tensor) -> tf.Tensor:
        """Stored inputs as the model sees them."""
        if self.preprocessing.is_text:
            return tf.convert_to_tensor(inputs)
        mean, scale = self.preprocessing.mean, self.preprocessing.scale
        with tf.name_scope("scaling"):
            x = tf.cast(inputs, self.dtype)
            return (x - mean if any(mean) else x) / (scale if len(scale) > 1 else scale[0])

    def penalty(self) -> tf.Tensor | float:
        """`l1` and `l2` on every kernel, and whatever any module's own `penalty()` asks."""
        modules = (self.model, *self.model.submodules)
        costs = [
            module.penalty() for module in modules if callable(getattr(module, "penalty", None))
        ]
        kernels = [variable for variable in self.trainable.values() if len(variable.shape) > 1]
        for penalty, strength in (
            (ops.l1_penalty, self.settings.l1),
            (ops.l2_penalty, self.settings.l2),
        ):
            costs += [penalty(kernel, strength) for kernel in kernels if strength]
        return sum(costs, 0.0)

    def _freeze(self, layers: list[str]) -> None:
        """The optimizer gets only what is `trainable`, and a frozen BatchNorm only evaluates."""
        names = {
            name for layer in layers for name in self.variables_of(layer, "`freeze` takes layers")
        }
        self.trainable = {name: v for name, v in self.trainable.items() if name not in names}
        if not self.trainable:
            raise TfrawError("`freeze` leaves nothing to train; drop a layer from it")
        frozen = {id(self.variables[name]) for name in names}
        for module in self.model.submodules:
            if isinstance(module, BatchNorm) and id(module.moving_mean) in frozen:
                module.is_frozen = True

    def _build(self) -> tf.Module:
        settings, data, outputs = self.settings, self.preprocessing, self.task.output_shape
        sizes = data.shape, outputs[-1], settings.seed, self.dtype
        if self.is_own:
            return custom_model.build(self.own["model"], *sizes, data.vocabulary)
        if settings.layers:
            options: dict[str, Any] = {
                "layers": settings.layers,
                "vocabulary": len(data.vocabulary),
            }
            return models.Stack(data.shape, outputs, settings.seed, self.dtype, **options)
        written_out = {
            "logistic": models.Logistic,
            "mlp": models.MLP,
            "cnn": models.CNN,
            "gpt": models.GPT,
        }
        activation = getattr(ops, settings.activation or "relu")
        options = {"filters": settings.filters, "hidden": settings.hidden, "activation": activation}
        given = {name: value for name, value in options.items() if getattr(settings, name)}
        return written_out[settings.model](*sizes, **given)
