"""A recurrent layer that keeps only the recurrence inside its loops.

The inputs of all time steps are projected in one product before the loop, and each kernel's
gradient is one product after it. The loops stop at the longest sequence of the batch.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw.tuned.gradients import with_gradient

State = tuple[tf.Tensor, ...]


def unroll(
    plain: Callable[..., State],
    step: Callable[[tf.Tensor, State], State],
    x: tf.Tensor,
    kernel: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    bias: tf.Tensor,
    state: State,
    lengths: tf.Tensor | None,
) -> State:
    if x.shape[1] == 1:
        return plain(step, x, kernel, recurrent_kernel, bias, state, lengths)
    kernel, recurrent_kernel, bias = (tf.cast(w, x.dtype) for w in (kernel, recurrent_kernel, bias))
    x = tf.transpose(x, [1, 0, 2])  # [time, batch, features]
    time, batch = tf.shape(x)[0], tf.shape(x)[1]
    is_real, longest = None, time
    if lengths is not None:
        is_real = tf.transpose(tf.sequence_mask(lengths, time))[:, :, None]  # [time, batch, 1]
        longest = tf.minimum(time, tf.cast(tf.reduce_max(lengths), tf.int32))
        x = tf.where(is_real, x, tf.zeros([], x.dtype))
    projected = tf.reshape(_rows(x) @ kernel + bias, [time, batch, kernel.shape[1]])
    loop = _Loop(step, is_real, longest)
    outputs, *last = with_gradient(loop.forward, projected, recurrent_kernel, *state)
    if is_real is not None:
        outputs = tf.where(is_real, outputs, tf.zeros([], x.dtype))
    return tf.transpose(outputs, [1, 0, 2]), *last


class _Loop:
    """The loop through time, and the loop back."""

    def __init__(
        self, step: Callable[..., State], is_real: tf.Tensor | None, longest: tf.Tensor
    ) -> None:
        self.step, self.is_real, self.longest = step, is_real, longest

    def advance(self, t: tf.Tensor, gates: tf.Tensor, state: State) -> State:
        new = self.step(gates, state)
        if self.is_real is None:
            return new
        is_real = tf.gather(self.is_real, t)
        return tuple(tf.where(is_real, *pair) for pair in zip(new, state, strict=True))

    def forward(
        self, projected: tf.Tensor, kernel: tf.Tensor, *first: tf.Tensor
    ) -> tuple[State, Callable[..., Any]]:
        def body(t: tf.Tensor, state: State, saved: list[tf.TensorArray]) -> Any:
            gates = tf.gather(projected, t) + state[0] @ kernel
            new = self.advance(t, gates, state)
            values = (new[0], gates, *state)
            return t + 1, new, [array.write(t, v) for array, v in zip(saved, values, strict=True)]

        arrays = [_array(projected, like) for like in (first[0], projected, *first)]
        _, last, saved = tf.while_loop(
            lambda t, *_: t < self.longest, body, (0, first, arrays), parallel_iterations=1
        )
        outputs, gates, *states = (array.stack() for array in saved)

        def backward(d_outputs: tf.Tensor, *d_last: tf.Tensor) -> State:
            return self.backward(kernel, gates, tuple(states), d_outputs, d_last)

        return (outputs, *last), backward

    def backward(
        self,
        kernel: tf.Tensor,
        gates: tf.Tensor,
        states: State,
        d_outputs: tf.Tensor,
        d_last: State,
    ) -> State:
        transposed = tf.transpose(kernel)

        def body(t: tf.Tensor, d_state: State, d_gates: tf.TensorArray) -> Any:
            # The cell is cheap and element-wise, so it runs again here for a tape to differentiate.
            inputs = (tf.gather(gates, t), tuple(tf.gather(state, t) for state in states))
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                new = self.advance(t, *inputs)
            upstream = (d_state[0] + tf.gather(d_outputs, t), *d_state[1:])
            d_gate, d_old = tape.gradient(new, inputs, upstream, unconnected_gradients="zero")
            return t - 1, (d_old[0] + d_gate @ transposed, *d_old[1:]), d_gates.write(t, d_gate)

        start = (self.longest - 1, d_last, _array(gates, gates))
        _, d_first, array = tf.while_loop(lambda t, *_: t >= 0, body, start, parallel_iterations=1)
        d_gates = array.stack()
        return d_gates, tf.matmul(_rows(states[0]), _rows(d_gates), transpose_a=True), *d_first


def _rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])


def _array(sequence: tf.Tensor, like: tf.Tensor) -> tf.TensorArray:
    """Zeros for each time step of `sequence`, with as many features as `like`."""
    zeros = tf.zeros([tf.shape(sequence)[0], tf.shape(sequence)[1], like.shape[-1]], like.dtype)
    return tf.TensorArray(like.dtype, size=tf.shape(sequence)[0]).unstack(zeros)
