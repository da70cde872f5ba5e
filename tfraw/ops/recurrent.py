"""Recurrent networks: a cell, which takes one time step, and the loop that unrolls it."""

from collections.abc import Callable

import tensorflow as tf

from tfraw.ops.declaration import op
from tfraw.ops.shapes import like, require_sequence, sizes, without_padding

State = tuple[tf.Tensor, ...]  # each [batch, units]; the first is the hidden state, the output


@op
def lstm_cell(gates: tf.Tensor, cell: tf.Tensor) -> State:
    """One step of an LSTM, from its gates' inputs, [batch, 4 * units], to the next two states.

    i, f, c, o = split(gates, 4)
    cell = sigmoid(f) * cell + sigmoid(i) * tanh(c)
    hidden = sigmoid(o) * tanh(cell)
    """
    i, f, c, o = tf.split(gates, 4, axis=-1)
    input_gate = tf.sigmoid(i, name="input_gate")  # how much to write
    forget_gate = tf.sigmoid(f, name="forget_gate")  # how much to keep
    output_gate = tf.sigmoid(o, name="output_gate")  # how much to show
    cell = forget_gate * cell + input_gate * tf.tanh(c, name="candidate")
    hidden = output_gate * tf.tanh(cell)
    return hidden, cell


@op
def lstm(
    x: tf.Tensor,
    kernel: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    bias: tf.Tensor,
    hidden: tf.Tensor,
    cell: tf.Tensor,
    lengths: tf.Tensor | None = None,
) -> State:
    """Long short-term memory (Hochreiter and Schmidhuber, 1997) over [batch, time, features].

        gates = x[t] @ kernel + hidden @ recurrent_kernel + bias
        hidden, cell = lstm_cell(gates, cell)

    Returns every step's output, [batch, time, units], then the last hidden and cell states.
    """
    require_sequence(x, "lstm")

    def step(gates: tf.Tensor, state: State) -> State:
        return lstm_cell(gates, cell=state[1])

    return unroll(step, x, kernel, recurrent_kernel, bias, (hidden, cell), lengths)


@op
def gru_cell(gates: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
    """One step of a GRU, from its gates' inputs, [batch, 4 * units], to the next state.

    z, r, from_input, from_hidden = split(gates, 4)
    candidate = tanh(from_input + sigmoid(r) * from_hidden)
    hidden = sigmoid(z) * hidden + (1 - sigmoid(z)) * candidate
    """
    z, r, from_input, from_hidden = tf.split(gates, 4, axis=-1)
    update_gate = tf.sigmoid(z, name="update_gate")  # how much to keep
    reset_gate = tf.sigmoid(r, name="reset_gate")  # how much of the past the candidate sees
    candidate = tf.tanh(from_input + reset_gate * from_hidden, name="candidate")
    return update_gate * hidden + (1 - update_gate) * candidate


@op
def gru(
    x: tf.Tensor,
    kernel: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    bias: tf.Tensor,
    hidden: tf.Tensor,
    lengths: tf.Tensor | None = None,
) -> State:
    """The gated recurrent unit (Cho and others, 2014), in the form that Keras and PyTorch use.

        Wz, Wr, Wc = split(kernel, 3), and Uz, Ur, Uc = split(recurrent_kernel, 3)
        gates = x[t] @ [Wz, Wr, Wc, 0] + hidden @ [Uz, Ur, 0, Uc] + bias
        hidden = gru_cell(gates, hidden)

    The zeros keep the candidate's two parts apart, so the bias has four blocks. Returns every
    step's output, [batch, time, units], then the last hidden state.
    """
    require_sequence(x, "gru")
    (wz, wr, wc), (uz, ur, uc) = (tf.split(each, 3, axis=1) for each in (kernel, recurrent_kernel))
    kernel = tf.concat([wz, wr, wc, tf.zeros_like(wc)], axis=1)
    recurrent_kernel = tf.concat([uz, ur, tf.zeros_like(uc), uc], axis=1)

    def step(gates: tf.Tensor, state: State) -> State:
        return (gru_cell(gates, hidden=state[0]),)

    return unroll(step, x, kernel, recurrent_kernel, bias, (hidden,), lengths)


@op
def rnn(
    x: tf.Tensor,
    kernel: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    bias: tf.Tensor,
    hidden: tf.Tensor,
    lengths: tf.Tensor | None = None,
) -> State:
    """The simplest recurrent network: no gates, so each step overwrites the whole state.

        hidden = tanh(x[t] @ kernel + hidden @ recurrent_kernel + bias)

    Returns every step's output, [batch, time, units], then the last hidden state.
    """
    require_sequence(x, "rnn")

    def step(total: tf.Tensor, _: State) -> State:
        return (tf.tanh(total),)

    return unroll(step, x, kernel, recurrent_kernel, bias, (hidden,), lengths)


@op
def unroll(
    step: Callable[[tf.Tensor, State], State],
    x: tf.Tensor,
    kernel: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    bias: tf.Tensor,
    state: State,
    lengths: tf.Tensor | None,
) -> State:
    """Run `step` along the time axis. Past a sequence's length its state holds, its output is 0."""
    kernel, recurrent_kernel, bias = (like(x, w) for w in (kernel, recurrent_kernel, bias))

    def advance(t: int | tf.Tensor, x_t: tf.Tensor, state: State) -> State:
        gates = tf.add(x_t @ kernel + state[0] @ recurrent_kernel, bias, name="gates")
        new = step(gates, state)
        if lengths is None:
            return new
        mask = (t < lengths)[:, None]
        return tuple(tf.where(mask, *pair) for pair in zip(new, state, strict=True))

    if lengths is not None:
        lengths = tf.cast(lengths, tf.int32)
        x = without_padding(x, lengths)  # even a NaN there must not reach a gradient

    if x.shape[1] is not None:  # the graph gets a copy of the cell for each time step
        hiddens = []
        for t, x_t in enumerate(tf.unstack(x, axis=1)):
            state = advance(t, x_t, state)
            hiddens.append(state[0])
        outputs = tf.stack(hiddens, axis=1)
    else:  # the number of steps is known only when the graph runs, so the loop is in the graph
        steps = (tf.range(sizes(x)[1]), tf.transpose(x, [1, 0, 2]))
        states = tf.scan(lambda state, at: advance(at[0], at[1], state), steps, state)
        outputs, state = tf.transpose(states[0], [1, 0, 2]), tuple(s[-1] for s in states)
    return (outputs if lengths is None else without_padding(outputs, lengths)), *state
