"""Batch normalisation, with moving statistics that are usable after a handful of steps."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.layers.initializers import Initializer, ones, zeros
from tfraw.layers.layer import Layer

OfTensor = Callable[[tf.Tensor], tf.Tensor]


class BatchNorm(Layer):
    """Standardises `features` along `axis`: by the batch in training, by moving averages otherwise.

    A regularizer is a function from gamma or beta to a cost, which training adds to the loss. A
    constraint is a function that the optimizer passes the variable through after each update.
    """

    def __init__(
        self,
        features: int,
        key: ops.Key = ops.Key(0),  # noqa: B008 (immutable, and only random initializers read it)
        *,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        gamma_initializer: Initializer = ones,
        beta_initializer: Initializer = zeros,
        moving_mean_initializer: Initializer = zeros,
        moving_variance_initializer: Initializer = ones,
        gamma_regularizer: OfTensor | None = None,
        beta_regularizer: OfTensor | None = None,
        gamma_constraint: OfTensor | None = None,
        beta_constraint: OfTensor | None = None,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.axis, self.momentum, self.epsilon = axis, momentum, epsilon
        self.is_frozen = False  # if so, it uses its moving averages in training too
        self.gamma_regularizer = gamma_regularizer if scale else None
        self.beta_regularizer = beta_regularizer if center else None

        def variable(
            index: int, name: str, initializer: Initializer, **options: object
        ) -> tf.Variable:
            return tf.Variable(
                initializer([features], key.fold(index), dtype), name=name, **options
            )

        self.gamma = tf.ones([features], dtype)
        self.beta = tf.zeros([features], dtype)
        if scale:
            self.gamma = variable(0, "gamma", gamma_initializer, constraint=gamma_constraint)
        if center:
            self.beta = variable(1, "beta", beta_initializer, constraint=beta_constraint)
        self.moving_mean = variable(2, "moving_mean", moving_mean_initializer, trainable=False)
        self.moving_variance = variable(
            3, "moving_variance", moving_variance_initializer, trainable=False
        )
        self.batches_seen = tf.Variable(tf.zeros([], dtype), trainable=False, name="batches_seen")

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None, lengths: Any = None
    ) -> tf.Tensor:
        if x.shape[self.axis] != self.gamma.shape[0]:
            raise TfrawError(
                f"this BatchNorm has {self.gamma.shape[0]} features, and axis {self.axis} of its "
                f"input, {list(x.shape)}, has {x.shape[self.axis]}; check its features and axis"
            )
        scaling = (self.gamma, self.beta, self.epsilon, self.axis)
        if not training or self.is_frozen:
            return ops.normalize(x, self.moving_mean, self.moving_variance, *scaling)
        y, mean, variance = ops.batch_norm(x, *scaling)
        # At a fixed 0.99 the averages would still be 37% starting value after 100 steps. So they
        # remember about the last tenth of the run, until that is longer than `momentum` allows.
        momentum = tf.minimum(self.batches_seen / (self.batches_seen + 9), self.momentum)
        self.moving_mean.assign(momentum * self.moving_mean + (1 - momentum) * mean)
        self.moving_variance.assign(momentum * self.moving_variance + (1 - momentum) * variance)
        self.batches_seen.assign_add(1)
        return y

    def penalty(self) -> tf.Tensor | float:
        pairs = ((self.gamma_regularizer, self.gamma), (self.beta_regularizer, self.beta))
        return sum((regularizer(weights) for regularizer, weights in pairs if regularizer), 0.0)
