"""What every optimizer does around its update rule."""

from collections.abc import Iterable, Mapping, Sequence

import tensorflow as tf

from tfraw.errors import TfrawError, listed
from tfraw.ops.declaration import op
from tfraw.optimizers.schedules import Schedule


class Optimizer(tf.Module):
    """Keeps the step count and the slots, clips, and applies constraints.

    A subclass names its slots, the running statistics that it keeps beside each variable, and
    writes `update`. `variables` is a list, or a mapping from the names that errors should use. As a
    `tf.Module`, it is saved with whatever holds it.
    """

    slot_names: tuple[str, ...] = ()
    variables: Sequence[tf.Variable] = ()  # those that it trains, in place of `tf.Module`'s list

    def __init__(
        self,
        variables: Mapping[str, tf.Variable] | Iterable[tf.Variable],
        learning_rate: float | tf.Variable | Schedule = 1e-3,
        *,
        clip_norm: float | None = None,
    ) -> None:
        super().__init__(name="optimizer")
        if isinstance(variables, Mapping):
            self.names, self.variables = list(variables), list(variables.values())
        else:
            self.variables = list(variables)
            self.names = [variable.name for variable in self.variables]
        self.learning_rate, self.clip_norm = learning_rate, clip_norm
        # A variable, because a Python number would freeze at its value when the step was traced.
        self.step = tf.Variable(0, dtype=tf.int64, trainable=False, name="step")
        self.slots = {
            name: [
                tf.Variable(tf.zeros_like(v), trainable=False, name=name) for v in self.variables
            ]
            for name in self.slot_names
        }

    def update(
        self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable
    ) -> None:
        """Move one variable. Its slots start at zero, and come in the order of `slot_names`."""
        raise NotImplementedError

    def rate(self, step: tf.Tensor) -> tf.Tensor:
        """The learning rate of a step, counted from 0."""
        rate = self.learning_rate
        rate = rate(tf.cast(step, tf.float64)) if callable(rate) else rate
        # `tf.cast` alone would round a Python number to float32 first.
        return tf.cast(tf.convert_to_tensor(rate, dtype_hint=tf.float64), tf.float64)

    @tf.autograph.experimental.do_not_convert
    def apply(self, gradients: Sequence[tf.Tensor | tf.IndexedSlices | None]) -> None:
        """Take one step, given a gradient for each variable."""
        gradients = list(gradients)
        if len(gradients) != len(self.names) or any(type(each) is tuple for each in gradients):
            raise TfrawError(
                f"apply takes a gradient for each of its {len(self.names)} variables, and no "
                "pairs; pass tape.gradient(loss, optimizer.variables)"
            )
        if missing := [n for n, g in zip(self.names, gradients, strict=True) if g is None]:
            raise TfrawError(
                f"no gradient reaches {listed(missing)}: the loss does not depend on it through "
                "differentiable TensorFlow ops inside the tape. Use it in the forward pass, or "
                "make it trainable=False"
            )
        # A sparse gradient becomes dense, which adds up the rows of a repeated index. Squaring or
        # measuring those rows one by one would be wrong.
        with tf.name_scope("update_input"):
            dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
        # Updating a kernel that the backward pass still has to read would force a copy of it.
        with tf.name_scope("update"), tf.control_dependencies(dense):
            if self.clip_norm is not None:
                dense, _ = tf.clip_by_global_norm(dense, self.clip_norm)
            update_all(self, dense, self.rate(self.step))
            self.step.assign_add(1)


@op
def update_all(optimizer: Optimizer, gradients: list[tf.Tensor], rate: tf.Tensor) -> None:
    """Apply the optimizer's rule, and any constraint, to each of its variables."""
    for index, (variable, gradient) in enumerate(zip(optimizer.variables, gradients, strict=True)):
        slots = [optimizer.slots[name][index] for name in optimizer.slot_names]
        optimizer.update(variable, gradient, tf.cast(rate, variable.dtype), *slots)
        if variable.constraint is not None:
            variable.assign(variable.constraint(variable))
