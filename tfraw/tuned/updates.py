"""Optimizer updates as single kernels, which pass over a variable and its slots once."""

from typing import Any

import tensorflow as tf


def as_tensor(value: float | tf.Tensor | tf.Variable, dtype: tf.DType) -> tf.Tensor:
    """`tf.cast` alone would round a Python number to float32 first."""
    return tf.cast(tf.convert_to_tensor(value, dtype_hint=dtype), dtype)


def fused_update(
    _: Any,
    optimizer: Any,
    variable: tf.Variable,
    gradient: tf.Tensor,
    rate: tf.Tensor,
    *slots: tf.Variable,
) -> Any:
    """For gradient descent, which has no slots, and for Adam, which has two."""
    if not slots:
        tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=gradient)
        return None
    if len(slots) != 2:
        return NotImplemented
    t = tf.cast(optimizer.step + 1, variable.dtype)
    beta1, beta2, epsilon = (
        as_tensor(value, variable.dtype)
        for value in (optimizer.beta1, optimizer.beta2, optimizer.epsilon)
    )
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle,
        m=slots[0].handle,
        v=slots[1].handle,
        beta1_power=beta1**t,
        beta2_power=beta2**t,
        lr=rate,
        beta1=beta1,
        beta2=beta2,
        epsilon=epsilon,
        grad=gradient,
    )
    return None
