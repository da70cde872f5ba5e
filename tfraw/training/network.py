"""A model together with what stands between it and stored data: scaling, augmentation, types."""

import copy
import math
import warnings
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfraw import models, ops
from tfraw.config.recipes import is_own_model
from tfraw.config.settings import Settings
from tfraw.data.dataset import Preprocessing
from tfraw.errors import TfrawError, TfrawWarning
from tfraw.layers import named_variables
from tfraw.models import own
from tfraw.training import own_checks
from tfraw.training.fit import require_fit


class Network:
    """Called with inputs as a split stores them (bytes, features or token ids); returns logits.

    `own_model` is the user's module, class or `file.py:Class`, where the settings call for one. No
    file is ever run just because the settings name it.
    """

    def __init__(
        self,
        settings: Settings,
        preprocessing: Preprocessing,
        own_model: Any = None,
        dtype: tf.DType = tf.float32,
        will_train: bool = False,
    ) -> None:
        self.settings, self.preprocessing, self.dtype = settings, preprocessing, dtype
        self.is_own = is_own_model(settings.model)
        self.model = self._build_own(own_model) if self.is_own else self._build()
        self.forward = own.adapted(self.model) if self.is_own else self.model
        self.variables = named_variables(self.model)
        self.trainable = {name: v for name, v in self.variables.items() if v.trainable}
        if self.is_own and (flaw := own_checks.flaw_of(self)):
            if will_train:
                raise TfrawError(flaw)
            warnings.warn(flaw, TfrawWarning, stacklevel=2)

    @property
    def parameters(self) -> int:
        return sum(math.prod(variable.shape) for variable in self.trainable.values())

    def with_settings(self, **changes: Any) -> "Network":
        """The same model and variables, run another way."""
        other = copy.copy(self)
        other.settings = replace(self.settings, **changes)
        return other

    def input_spec(self, batch_size: int | None = None) -> tf.TensorSpec:
        return tf.TensorSpec(
            [batch_size, *self.preprocessing.shape], self.preprocessing.dtype, "inputs"
        )

    def __call__(
        self, inputs: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        x, settings = self.scaled(inputs), self.settings
        warps = (settings.shift, settings.rotate, settings.scale, settings.flip)
        if training and key is not None and any(warps):
            x = ops.augment(x, key.fold(0), *warps)
        if settings.precision == "bfloat16" and x.dtype == tf.float32:
            x = tf.cast(x, tf.bfloat16)
        logits = self.forward(x, training=training, key=None if key is None else key.fold(1))
        return tf.cast(logits, self.dtype)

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

    @property
    def _contract(self) -> tuple[tuple[int, ...], int, int, tf.DType]:
        """What every model is built from."""
        data = self.preprocessing
        return data.shape, len(data.classes), self.settings.seed, self.dtype

    def _build(self) -> tf.Module:
        settings, data = self.settings, self.preprocessing
        require_fit(settings, data)
        if settings.layers:
            shape = (*data.shape * data.every_step, len(data.classes))
            options = {"layers": settings.layers, "vocabulary": len(data.vocabulary)}
            return models.Stack(data.shape, shape, settings.seed, self.dtype, **options)
        written_out = {"logistic": models.Logistic, "mlp": models.MLP, "cnn": models.CNN}
        activation = getattr(ops, settings.activation or "relu")
        sizes = {"filters": settings.filters, "hidden": settings.hidden, "activation": activation}
        given = {name: size for name, size in sizes.items() if getattr(settings, name)}
        return written_out[settings.model](*self._contract, **given)

    def _build_own(self, own_model: Any) -> tf.Module:
        name, data = self.settings.model, self.preprocessing
        if own_model is None:
            example = f"`model={name}`" if ".py:" in name else "model= from Python, built as it was"
            raise TfrawError(
                "this run trained your own model, and tfraw runs no code unless you name it; "
                f"add {example}"
            )
        maker = own.load_class(own_model) if isinstance(own_model, str) else own_model
        return own.build(maker, *self._contract, len(data.vocabulary))
