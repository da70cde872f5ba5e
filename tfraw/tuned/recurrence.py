"""A recurrent layer as two compiled loops, with half of the batch on each of two threads.

One time step is too little work to share between cores, so each half runs its whole loop alone.
Inside the loops only the recurrence remains: one product a step forward, and one back. The
weights' gradients are a single product after the loop. Both stop at the longest sequence.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.ops.recurrent import State, unroll
from tfraw.tuned import processor, products
from tfraw.tuned.gradients import with_gradient
from tfraw.tuned.registry import trick

type Step = Callable[[tf.Tensor, State], State]
type Lengths = tf.Tensor | None
_WORTH_COMPILING = 1_000_000  # multiplications in a whole pass
_LARGE = 200_000  # weights, which then outgrow a core's own cache


def _applies(_step: Step, x: tf.Tensor, _kernel: Any, recurrent_kernel: Any, *others: Any) -> bool:
    """The plain op also takes a bias, a state or a length that it has to broadcast."""
    bias, state, lengths = others
    (batch, time, _), (units, width) = x.shape, recurrent_kernel.shape
    is_usual = np.shape(bias) == (width,) and all(each.shape == (batch, units) for each in state)
    return is_usual and time != 1 and (lengths is None or np.shape(lengths) == (batch,))


def _example(
    draw: Any, step: Step, _x: Any, _kernel: Any, recurrent_kernel: Any, *others: Any
) -> Any:
    _, state, lengths = others
    width = 2 * recurrent_kernel.shape[1] // recurrent_kernel.shape[0]  # of two units' gates
    weights = draw(3, width), draw(2, width), draw(width)
    lengths = None if lengths is None else tf.constant([3, 1])
    return step, draw(2, 3, 3), *weights, tuple(draw(2, 2) for _ in state), lengths


@trick("a recurrent layer runs as two compiled loops", unroll, when=_applies, example=_example)
def recurrent_loops(
    unroll: Callable[..., State],
    step: Step,
    x: tf.Tensor,
    kernel: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    bias: tf.Tensor,
    state: State,
    lengths: Lengths,
) -> Any:
    batch, time, _ = x.shape
    units = recurrent_kernel.shape[0]
    # The row [x, hidden, 1], times these weights, gives the gates.
    blocks = (kernel, recurrent_kernel, tf.expand_dims(bias, 0))
    weights = tf.concat([tf.cast(block, x.dtype) for block in blocks], 0)
    loops: list[Callable[..., Any]] = [
        functools.partial(loop, step) for loop in (_forward, _backward)
    ]
    parts = 1
    if batch and time and batch * time * weights.shape.num_elements() >= _WORTH_COMPILING:
        parts = 1 if batch % 2 else 2
        loops = [_compiled(loop) for loop in loops]

    def plainly(lengths: Lengths, weights: tf.Tensor, x: tf.Tensor, *state: tf.Tensor) -> State:
        blocks = weights[: -units - 1], weights[-units - 1 : -1], weights[-1]
        outputs, *last = unroll(step, x, *blocks, state, lengths)
        return _swapped(outputs), *last

    all_lengths = [None] * parts if lengths is None else tf.split(tf.cast(lengths, tf.int32), parts)
    pieces = [tf.split(whole, parts) for whole in (x, *state)]
    results = []
    for own_lengths, *inputs in zip(all_lengths, *pieces, strict=True):
        outputs, *last = with_gradient(
            functools.partial(_through_time, *loops, own_lengths),
            weights,
            *inputs,
            plain=functools.partial(plainly, own_lengths),
        )
        results.append((_swapped(outputs), *last))
    return tuple(tf.concat(list(halves), 0) for halves in zip(*results, strict=True))


def _through_time(
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    lengths: Lengths,
    weights: tf.Tensor,
    x: tf.Tensor,
    *state: tf.Tensor,
) -> tuple[State, Callable[..., State]]:
    """The outputs, [time, batch, units], the last state, and the backward pass.

    The outputs and the gradient of x are made outside the loops, to be pruned if no one reads them.
    """
    features = x.shape[-1]
    last, rows, saved = forward(lengths, weights, x, state)
    outputs = rows[1:, :, features:-1]  # a step's output is in the next step's row
    if lengths is not None:
        outputs *= tf.transpose(tf.sequence_mask(lengths, tf.shape(x)[1], x.dtype))[:, :, None]

    is_large = None not in x.shape and _is_slow_to_repack(weights)
    matmul = _compiled(tf.matmul) if is_large else products.matmul

    def gradients(*upstream: tf.Tensor) -> State:
        d_gates, d_first = backward(lengths, weights[features:-1], [rows, *saved], upstream)
        d_weights = matmul(_flat(rows[:-1]), _flat(d_gates), transpose_a=True)
        dx = matmul(_flat(d_gates), weights[:features], transpose_b=True)
        return d_weights, _swapped(tf.reshape(dx, [-1, tf.shape(x)[0], features])), *d_first

    return (outputs, *last), gradients


def _forward(step: Step, lengths: Lengths, weights: tf.Tensor, x: tf.Tensor, state: State) -> Any:
    times_weights = _multiplier(weights, x.shape[0])

    def row_of(x_t: tf.Tensor, state: State) -> tf.Tensor:
        return tf.concat([x_t, state[0], tf.ones_like(x_t[:, :1])], axis=1)

    def body(t: tf.Tensor, state: State, arrays: list[tf.TensorArray]) -> Any:
        row = row_of(_where_real(t, lengths, tf.gather(x, t, axis=1)), state)
        gates = times_weights(row)
        arrays = [
            a.write(t, value) for a, value in zip(arrays, (row, gates, *state[1:]), strict=True)
        ]
        return t + 1, _advance(step, t, lengths, gates, state), arrays

    time = x.shape[1] or tf.shape(x)[1]
    arrays = [_array(time + 1, x, weights.shape[0]), _array(time, x, weights.shape[1])]
    arrays += [_array(time, x, memory.shape[1]) for memory in state[1:]]
    steps = _longest(time, lengths)
    _, last, (rows, *saved) = tf.while_loop(
        lambda t, *_: t < steps, body, (0, tuple(state), arrays)
    )
    rows = rows.write(steps, row_of(tf.zeros_like(x[:, 0]), last))
    return last, rows.stack(), [array.stack() for array in saved]


def _backward(
    step: Step,
    lengths: Lengths,
    recurrent_kernel: tf.Tensor,
    saved: list[tf.Tensor],
    upstream: State,
) -> Any:
    d_outputs, *d_last = upstream
    times_transposed = _multiplier(tf.transpose(recurrent_kernel), d_last[0].shape[0])

    def body(t: tf.Tensor, d_state: State, array: tf.TensorArray) -> Any:
        # The cell is element-wise and cheap, so it runs again here, for a tape to differentiate.
        row, gates, *memory = (tf.gather(values, t) for values in saved)
        state = (row[:, -1 - recurrent_kernel.shape[0] : -1], *memory)
        with tf.GradientTape() as tape:
            tape.watch([gates, state])
            new = _advance(step, t, lengths, gates, state)
        d_new = (d_state[0] + _where_real(t, lengths, tf.gather(d_outputs, t)), *d_state[1:])
        d_gates, d_old = tape.gradient(new, [gates, state], d_new, unconnected_gradients="zero")
        return t - 1, (d_old[0] + times_transposed(d_gates), *d_old[1:]), array.write(t, d_gates)

    time = saved[1].shape[0] or tf.shape(saved[1])[0]
    start = (
        _longest(time, lengths) - 1,
        tuple(d_last),
        _array(time, d_last[0], recurrent_kernel.shape[1]),
    )
    _, d_first, array = tf.while_loop(lambda t, *_: t >= 0, body, start)
    return array.stack(), d_first


def _multiplier(weights: tf.Tensor, batch: int | None) -> Callable[[tf.Tensor], tf.Tensor]:
    """`rows @ weights`, for use in a loop.

    A product first repacks its right operand, at every step. Where that would cost as much as the
    arithmetic, the weights go on the left, as (weights^T @ rows^T)^T.
    """
    if batch is None or not 8 <= batch <= 16 or not _is_slow_to_repack(weights):
        return lambda rows: rows @ weights
    transposed = tf.transpose(weights)
    zeros = 0 * transposed[:, :1]  # adding these keeps XLA from cancelling the transposes
    return lambda rows: tf.transpose(transposed @ tf.transpose(rows) + zeros)


def _is_slow_to_repack(weights: tf.Tensor) -> bool:
    """The kernels for AVX-512 do well enough that no way around them pays."""
    return weights.shape.num_elements() >= _LARGE and not processor.has_avx512()


def _advance(step: Step, t: tf.Tensor, lengths: Lengths, gates: tf.Tensor, state: State) -> State:
    pairs = zip(step(gates, state), state, strict=True)
    return tuple(_where_real(t, lengths, new, old) for new, old in pairs)


def _where_real(t: tf.Tensor, lengths: Lengths, value: tf.Tensor, otherwise: Any = 0) -> tf.Tensor:
    if lengths is None:
        return value
    return tf.where((t < lengths)[:, None], value, tf.cast(otherwise, value.dtype))


def _longest(time: int | tf.Tensor, lengths: Lengths) -> int | tf.Tensor:
    return time if lengths is None else tf.clip_by_value(tf.reduce_max(lengths), 1, time)


def _array(time: int | tf.Tensor, batch: tf.Tensor, width: int) -> tf.TensorArray:
    """Room for `width` values for each example at each step. Unwritten steps stack as zeros."""
    return tf.TensorArray(batch.dtype, time, element_shape=[batch.shape[0], width])


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return tf.function(function, jit_compile=True, autograph=False)


def _swapped(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 0, 2])


def _flat(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])
