"""A recurrent layer as two compiled loops, with half of the batch on each of two threads.

One time step is too little work to share between cores, so each half runs its whole loop alone.
Inside the loops only the recurrence remains: one product a step forward, and one back. The
weights' gradients are a single product after the loop. Both stop at the longest sequence.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.tuned import products
from tfraw.tuned.gradients import with_gradient

State = tuple[tf.Tensor, ...]
Step = Callable[[tf.Tensor, State], State]
_WORTH_SPLITTING = 1_000_000  # multiplications in a whole pass; below it, compiling does not pay


def unroll(
    plain: Callable[..., State],
    step: Step,
    x: tf.Tensor,
    kernel: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    bias: tf.Tensor,
    state: State,
    lengths: tf.Tensor | None,
) -> State:
    if x.shape[1] == 1:
        return plain(step, x, kernel, recurrent_kernel, bias, state, lengths)
    # [x, hidden, 1] @ weights gives the gates.
    weights = tf.cast(tf.concat([kernel, recurrent_kernel, tf.expand_dims(bias, 0)], 0), x.dtype)
    lengths = None if lengths is None else tf.cast(lengths, tf.int32)
    loops = [functools.partial(loop, step) for loop in (_forward, _backward)]

    parts = 1
    is_static = tuned.runs_kernels() and None not in x.shape
    if is_static and x.shape[0] * x.shape[1] * weights.shape.num_elements() >= _WORTH_SPLITTING:
        parts = 1 if x.shape[0] % 2 else 2
        loops = [tf.function(loop, jit_compile=True, autograph=False) for loop in loops]
    pieces = [
        [None] * parts if whole is None else tf.split(whole, parts)
        for whole in (lengths, x, *state)
    ]
    results = []
    for own_lengths, own_x, *own_state in zip(*pieces, strict=True):
        through_time = functools.partial(_through_time, *loops, own_lengths)
        outputs, *last = with_gradient(through_time, weights, _swapped(own_x), *own_state)
        results.append((_swapped(outputs), *last))
    return tuple(tf.concat(list(halves), 0) for halves in zip(*results, strict=True))


def _through_time(
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    lengths: tf.Tensor | None,
    weights: tf.Tensor,
    x: tf.Tensor,
    *state: tf.Tensor,
) -> tuple[State, Callable[..., State]]:
    """The outputs, the last state and the backward pass. Here sequences are [time, batch, ...]."""
    features = x.shape[-1]
    outputs, last, rows, saved = forward(lengths, weights, x, state)

    def gradients(d_outputs: tf.Tensor, *d_last: tf.Tensor) -> State:
        d_gates, d_first = backward(lengths, weights[features:-1], saved, d_outputs, d_last)
        d_weights = products.matmul(_flat(rows), _flat(d_gates), transpose_a=True)
        dx = products.matmul(
            _flat(d_gates), weights[:features], transpose_b=True
        )  # pruned if unused
        return d_weights, tf.reshape(dx, tf.shape(x)), *d_first

    return (outputs, *last), gradients


def _forward(
    step: Step, lengths: tf.Tensor | None, weights: tf.Tensor, x: tf.Tensor, state: State
) -> Any:
    def body(t: tf.Tensor, state: State, arrays: list[tf.TensorArray]) -> Any:
        x_t = _where_real(t, lengths, tf.gather(x, t))
        row = tf.concat([x_t, state[0], tf.ones_like(x_t[:, :1])], axis=1)
        gates = row @ weights
        new = _advance(step, t, lengths, gates, state)
        values = (_where_real(t, lengths, new[0]), row, gates, *state[1:])
        return t + 1, new, [array.write(t, v) for array, v in zip(arrays, values, strict=True)]

    units = state[0].shape[-1]
    arrays = [_array(x, width) for width in (units, *weights.shape, *[units] * len(state[1:]))]
    steps = _longest(x, lengths)
    _, last, arrays = tf.while_loop(lambda t, *_: t < steps, body, (0, tuple(state), arrays))
    outputs, rows, *saved = (array.stack() for array in arrays)
    return outputs, last, rows, saved


def _backward(
    step: Step,
    lengths: tf.Tensor | None,
    recurrent_kernel: tf.Tensor,
    saved: list[tf.Tensor],
    d_outputs: tf.Tensor,
    d_last: State,
) -> tuple[tf.Tensor, State]:
    transposed = tf.transpose(recurrent_kernel)

    def body(t: tf.Tensor, d_state: State, array: tf.TensorArray) -> Any:
        # The cell is element-wise and cheap, so it runs again here, for a tape to differentiate.
        # It sees the old hidden state only through the gates, so zeros can stand in for that.
        gates, *memory = (tf.gather(values, t) for values in saved)
        state = (tf.zeros_like(d_state[0]), *memory)
        with tf.GradientTape() as tape:
            tape.watch([gates, state])
            new = _advance(step, t, lengths, gates, state)
        d_new = (d_state[0] + _where_real(t, lengths, tf.gather(d_outputs, t)), *d_state[1:])
        d_gates, d_old = tape.gradient(new, [gates, state], d_new, unconnected_gradients="zero")
        return t - 1, (d_old[0] + d_gates @ transposed, *d_old[1:]), array.write(t, d_gates)

    start = (
        _longest(d_outputs, lengths) - 1,
        tuple(d_last),
        _array(d_outputs, transposed.shape[0]),
    )
    _, d_first, array = tf.while_loop(lambda t, *_: t >= 0, body, start)
    return array.stack(), d_first


def _advance(
    step: Step, t: tf.Tensor, lengths: tf.Tensor | None, gates: tf.Tensor, state: State
) -> State:
    return tuple(
        _where_real(t, lengths, *pair) for pair in zip(step(gates, state), state, strict=True)
    )


def _where_real(
    t: tf.Tensor, lengths: tf.Tensor | None, value: tf.Tensor, otherwise: tf.Tensor | None = None
) -> tf.Tensor:
    if lengths is None:
        return value
    return tf.where(
        (t < lengths)[:, None], value, tf.zeros_like(value) if otherwise is None else otherwise
    )


def _longest(sequence: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
    time = tf.shape(sequence)[0]
    return time if lengths is None else tf.clip_by_value(tf.reduce_max(lengths), 1, time)


def _array(sequence: tf.Tensor, width: int) -> tf.TensorArray:
    """Room for `width` features at each step of a sequence. Steps left unwritten stack as zeros."""
    time = sequence.shape[0] or tf.shape(sequence)[0]
    return tf.TensorArray(sequence.dtype, time, element_shape=[sequence.shape[1], width])


def _swapped(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 0, 2])


def _flat(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])
