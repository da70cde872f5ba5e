"""A recurrent layer as two compiled loops, with half of the batch on each of two threads.

One time step is too little work to share between cores, so each half runs its whole loop alone,
and stops at its longest sequence. Inside the loops an example is a column, not a row: a product's
right operand is repacked every time, so that had better be the small one.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.tuned.gradients import with_gradient

State = tuple[tf.Tensor, ...]
Step = Callable[[tf.Tensor, State], State]
_WORTH_COMPILING = 1_000_000  # multiplications in a whole pass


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
    loops = [functools.partial(loop, step) for loop in (_forward, _backward)]
    parts = 1
    is_static = tuned.runs_kernels() and None not in x.shape
    if is_static and x.shape[0] * x.shape[1] * weights.shape.num_elements() >= _WORTH_COMPILING:
        parts = 1 if x.shape[0] % 2 else 2
        loops = [tf.function(loop, jit_compile=True, autograph=False) for loop in loops]

    all_lengths = [None] * parts if lengths is None else tf.split(tf.cast(lengths, tf.int32), parts)
    results = [
        with_gradient(functools.partial(_through_time, *loops, own_lengths), weights, *inputs)
        for own_lengths, *inputs in zip(
            all_lengths, *(tf.split(whole, parts) for whole in (x, *state)), strict=True
        )
    ]
    return tuple(tf.concat(list(halves), 0) for halves in zip(*results, strict=True))


def _through_time(
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    lengths: tf.Tensor | None,
    weights: tf.Tensor,
    x: tf.Tensor,
    *state: tf.Tensor,
) -> tuple[State, Callable[..., State]]:
    last, rows, saved = forward(lengths, weights, x, state)
    # Each step's output is in the next step's row. Where no one reads them, this is pruned.
    outputs = tf.transpose(rows[1:, :, x.shape[-1] : -1], [1, 0, 2])
    if lengths is not None:
        outputs *= tf.sequence_mask(lengths, tf.shape(x)[1], x.dtype)[:, :, None]
    return (outputs, *last), lambda *upstream: backward(lengths, weights, rows, saved, upstream)


def _forward(
    step: Step, lengths: tf.Tensor | None, weights: tf.Tensor, x: tf.Tensor, state: State
) -> Any:
    time, batch, transposed = x.shape[1] or tf.shape(x)[1], x.shape[0], tf.transpose(weights)
    x = tf.transpose(x, [1, 2, 0])  # [time, features, batch]

    def columns(x_t: tf.Tensor, state: State) -> tf.Tensor:
        return tf.concat([x_t, state[0], tf.ones_like(x_t[:1])], axis=0)

    def body(t: tf.Tensor, state: State, rows: tf.TensorArray, saved: list[tf.TensorArray]) -> Any:
        inputs = columns(_where_real(t, lengths, tf.gather(x, t)), state)
        gates = transposed @ inputs
        saved = [
            array.write(t, value) for array, value in zip(saved, (gates, *state[1:]), strict=True)
        ]
        return (
            t + 1,
            _advance(step, t, lengths, gates, state),
            rows.write(t, tf.transpose(inputs)),
            saved,
        )

    # Steps that are left unwritten stack as zeros.
    rows = tf.TensorArray(x.dtype, time + 1, element_shape=[batch, weights.shape[0]])
    heights = (weights.shape[1], *(each.shape[1] for each in state[1:]))
    saved = [tf.TensorArray(x.dtype, time, element_shape=[height, batch]) for height in heights]
    steps, start = _longest(time, lengths), (0, _transposed(state), rows, saved)
    _, last, rows, saved = tf.while_loop(lambda t, *_: t < steps, body, start)
    rows = rows.write(steps, tf.transpose(columns(tf.zeros_like(x[0]), last)))
    return _transposed(last), rows.stack(), [array.stack() for array in saved]


def _backward(
    step: Step,
    lengths: tf.Tensor | None,
    weights: tf.Tensor,
    rows: tf.Tensor,
    saved: list[tf.Tensor],
    upstream: State,
) -> State:
    d_outputs, *d_last = upstream
    batch, time, units = (
        d_outputs.shape[0],
        saved[0].shape[0] or tf.shape(saved[0])[0],
        d_last[0].shape[1],
    )
    features = weights.shape[0] - units - 1

    def body(t: tf.Tensor, d_state: State, d_weights: tf.Tensor, dx: tf.TensorArray) -> Any:
        # The cell is element-wise and cheap, so it runs again here, for a tape to differentiate.
        # It sees the old hidden state only through the gates, so zeros can stand in for that.
        gates, *memory = (tf.gather(values, t) for values in saved)
        state = (tf.zeros_like(d_state[0]), *memory)
        with tf.GradientTape() as tape:
            tape.watch([gates, state])
            new = _advance(step, t, lengths, gates, state)
        d_output = _where_real(t, lengths, tf.transpose(tf.gather(d_outputs, t, axis=1)))
        d_new = (d_state[0] + d_output, *d_state[1:])
        d_gates, d_old = tape.gradient(new, [gates, state], d_new, unconnected_gradients="zero")
        d_inputs = weights[:-1] @ d_gates
        d_state = (d_old[0] + d_inputs[features:], *d_old[1:])
        return (
            t - 1,
            d_state,
            d_weights + d_gates @ tf.gather(rows, t),
            dx.write(t, d_inputs[:features]),
        )

    dx = tf.TensorArray(weights.dtype, time, element_shape=[features, batch])
    start = (
        _longest(time, lengths) - 1,
        _transposed(d_last),
        tf.zeros(weights.shape[::-1], weights.dtype),
        dx,
    )
    _, d_first, d_weights, dx = tf.while_loop(lambda t, *_: t >= 0, body, start)
    return tf.transpose(d_weights), tf.transpose(dx.stack(), [2, 0, 1]), *_transposed(d_first)


def _advance(
    step: Step, t: tf.Tensor, lengths: tf.Tensor | None, gates: tf.Tensor, state: State
) -> State:
    # To the cell, which only cuts its gates into equal blocks, the whole batch is one long row.
    new = step(tf.reshape(gates, [1, -1]), tuple(tf.reshape(each, [1, -1]) for each in state))
    return tuple(
        _where_real(t, lengths, tf.ensure_shape(tf.reshape(flat, tf.shape(old)), old.shape), old)
        for flat, old in zip(new, state, strict=True)
    )


def _where_real(
    t: tf.Tensor, lengths: tf.Tensor | None, value: tf.Tensor, otherwise: tf.Tensor | None = None
) -> tf.Tensor:
    if lengths is None:
        return value
    return tf.where(t < lengths, value, tf.zeros_like(value) if otherwise is None else otherwise)


def _longest(time: int | tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
    return (
        tf.identity(time) if lengths is None else tf.clip_by_value(tf.reduce_max(lengths), 1, time)
    )


def _transposed(state: State | list[tf.Tensor]) -> State:
    return tuple(tf.transpose(each) for each in state)
