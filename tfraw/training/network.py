"""A run's model as a function of the inputs that a split stores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.config.settings import Settings
from tfraw.data.dataset import Preprocessing
from tfraw.tasks import Task
from tfraw.training.inputs import augment, scale
from tfraw.training.step import Batch, Model, objective_of, penalty_of


@dataclass(frozen=True, eq=False)
class Network:
    """Bytes, features or token ids -> scaling -> augmentation -> the model -> outputs."""

    model: tf.Module
    forward: Model  # the model, or a custom one's adapter
    task: Task
    variables: dict[str, tf.Variable]
    trainable: dict[str, tf.Variable]  # those that the optimizer gets
    settings: Settings
    preprocessing: Preprocessing
    custom: Mapping[str, Any]  # the user's model, optimizer, task or step
    dtype: tf.DType
    is_scored: bool = True  # a model with a custom step need not be callable as the task expects

    def __call__(
        self, inputs: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        x = self.prepared(inputs, key if training else None)
        return self.outputs(x, training, None if key is None else key.fold(1))

    def prepared(self, inputs: tf.Tensor, key: ops.Key | None) -> tf.Tensor:
        """Inputs as the model gets them. They are augmented if there is a key."""
        x = scale(inputs, self.preprocessing, self.dtype)
        if key is not None:
            x = augment(x, self.settings, key.fold(0))
        is_rounded = self.settings.precision == "bfloat16" and x.dtype == tf.float32
        return tf.cast(x, tf.bfloat16) if is_rounded else x

    def outputs(self, x: tf.Tensor, training: bool, key: ops.Key | None) -> tf.Tensor:
        return tf.cast(self.forward(x, training=training, key=key), self.dtype)

    def penalty(self) -> tf.Tensor | float:
        """The model's own, plus `l1` and `l2` on every kernel."""
        kernels = [variable for variable in self.trainable.values() if len(variable.shape) > 1]
        strengths = {ops.l1_penalty: self.settings.l1, ops.l2_penalty: self.settings.l2}
        own = penalty_of(self.model)
        return sum((op(kernel, s) for op, s in strengths.items() if s for kernel in kernels), own)

    def objective(self, outputs: tf.Tensor, batch: Batch) -> tf.Tensor:
        return objective_of(self, self.task.loss, outputs, batch)

    def batch(self, inputs: Any, targets: Any) -> Batch:
        """The batch for some rows of a split."""
        targets = tf.convert_to_tensor(targets)
        mask = tf.cast(self.task.mask(targets), self.dtype)
        targets = tf.cast(targets, self.dtype) if targets.dtype.is_floating else targets
        return Batch(tf.convert_to_tensor(inputs), targets, mask / tf.reduce_sum(mask))

    def input_spec(self, batch_size: int | None = None) -> tf.TensorSpec:
        data = self.preprocessing
        return tf.TensorSpec([batch_size, *data.shape], data.dtype, "inputs")

    def with_settings(self, **changes: Any) -> Network:
        """The same model and variables, run another way."""
        return replace(self, settings=replace(self.settings, **changes))
