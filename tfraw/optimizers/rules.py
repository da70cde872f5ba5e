"""The update rules, each as its equations."""

import math
import re
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tfraw.ops.declaration import op
from tfraw.optimizers.optimizer import Optimizer


class SGD(Optimizer):
    """Gradient descent, optionally with momentum, and with Nesterov's look-ahead."""

    def __init__(
        self, *args: Any, momentum: float = 0.0, nesterov: bool = False, **options: Any
    ) -> None:
        self.momentum, self.nesterov = momentum, nesterov
        self.slot_names = ("velocity",) if momentum else ()
        super().__init__(*args, **options)

    def update(
        self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable
    ) -> None:
        if self.momentum:
            (velocity,) = slots
            velocity.assign(self.momentum * velocity - rate * gradient)
            if self.nesterov:
                variable.assign_add(self.momentum * velocity - rate * gradient)
            else:
                variable.assign_add(velocity)
        else:
            variable.assign_sub(rate * gradient)


class RMSprop(Optimizer):
    """Divide each gradient by its own recent size. Epsilon is outside the root, as in PyTorch."""

    slot_names = ("square",)

    def __init__(self, *args: Any, rho: float = 0.9, epsilon: float = 1e-8, **options: Any) -> None:
        self.rho, self.epsilon = rho, epsilon
        super().__init__(*args, **options)

    def update(
        self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable
    ) -> None:
        (square,) = slots
        square.assign(self.rho * square + (1 - self.rho) * tf.square(gradient))
        variable.assign_sub(rate * gradient / (tf.sqrt(square) + self.epsilon))


class Adam(Optimizer):
    """Momentum and RMSprop together (Kingma and Ba, 2015), in TensorFlow 1's form."""

    slot_names = ("mean", "square")

    def __init__(
        self,
        *args: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        **options: Any,
    ) -> None:
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon
        super().__init__(*args, **options)

    def update(
        self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable
    ) -> None:
        mean, square = slots
        mean.assign(self.beta1 * mean + (1 - self.beta1) * gradient)
        square.assign(self.beta2 * square + (1 - self.beta2) * tf.square(gradient))
        # Both averages start at zero, so for a while they are too small by a known factor.
        t = tf.cast(self.step + 1, variable.dtype)
        correction = tf.sqrt(1 - self.beta2**t) / (1 - self.beta1**t)
        variable.assign_sub(rate * correction * mean / (tf.sqrt(square) + self.epsilon))


class AdamW(Adam):
    """Adam that also shrinks kernels, apart from the gradient (Loshchilov and Hutter, 2019).

    Vectors, which are the biases and batch normalisation's gamma and beta, do not decay.
    """

    def __init__(self, *args: Any, weight_decay: float = 0.01, **options: Any) -> None:
        self.weight_decay = weight_decay
        super().__init__(*args, **options)

    def update(
        self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable
    ) -> None:
        if len(variable.shape) > 1:
            variable.assign_sub(rate * self.weight_decay * variable)
        super().update(variable, gradient, rate, *slots)


class Muon(AdamW):
    """Momentum that moves a kernel equally far along each of its directions (Jordan et al., 2024).

    A kernel is read as a matrix, [inputs, outputs]. Vectors and thin matrices follow AdamW. So do
    embedding tables and the kernel of the logits, whose rows or columns each belong to one token
    or class: list them in `adamw`, or else they are known by their names.
    """

    def __init__(
        self, *args: Any, adamw: Iterable[tf.Variable] | None = None, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        if adamw is None:
            named = zip(self.names, self.variables, strict=True)
            adamw = [v for name, v in named if re.search("embedding|table|output", name)]
        self.adamw_ids = tuple(map(id, adamw))

    def update(
        self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable
    ) -> None:
        shape = [math.prod(variable.shape[:-1]), *variable.shape[-1:]]
        if id(variable) in self.adamw_ids or min(shape) < max(16, max(shape) / 16):
            super().update(variable, gradient, rate, *slots)
            return
        mean, _ = slots
        mean.assign(self.beta1 * mean + gradient)
        direction = orthogonalized(tf.reshape(gradient + self.beta1 * mean, shape))
        # At this size the entries are about as large as Adam's, so that both can share one rate.
        step = 0.2 * math.sqrt(max(shape)) * tf.reshape(direction, variable.shape)
        variable.assign_sub(rate * (step + self.weight_decay * variable))


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """The same singular vectors, with singular values near 1, by five Newton-Schulz steps."""
    if matrix.shape[0] < matrix.shape[1]:
        return tf.transpose(orthogonalized(tf.transpose(matrix)))
    return newton_schulz(matrix / (tf.norm(matrix) + 1e-12), (3.4445, -4.775, 2.0315), steps=5)


@op
def newton_schulz(x: tf.Tensor, polynomial: tuple[float, float, float], steps: int) -> tf.Tensor:
    """Each step turns every singular value s into a s + b s^3 + c s^5."""
    a, b, c = polynomial
    for _ in range(steps):
        gram = tf.matmul(x, x, transpose_a=True)
        x = a * x + x @ (b * gram + c * gram @ gram)
    return x
