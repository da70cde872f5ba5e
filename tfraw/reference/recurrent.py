"""Recurrent cells, and backpropagation through time."""

from collections.abc import Callable

import numpy as np

from tfraw.reference.activations import sigmoid
from tfraw.reference.conventions import Array, Gradients, Result, in_floats


@in_floats
def lstm_cell(gates: Array, cell: Array) -> Result:
    i, f, c, o = np.split(gates, 4, axis=-1)
    i, f, c, o = sigmoid(i)[0], sigmoid(f)[0], np.tanh(c), sigmoid(o)[0]
    new_cell = f * cell + i * c
    shown = np.tanh(new_cell)

    def backward(d_hidden: Array, d_cell: Array) -> Gradients:
        d_cell = d_cell + d_hidden * o * (1 - shown**2)
        d_gates = [
            d_cell * c * i * (1 - i),
            d_cell * cell * f * (1 - f),
            d_cell * i * (1 - c**2),
            d_hidden * shown * o * (1 - o),
        ]
        # The cell's gradient is only scaled by the forget gate: this is why it can travel far.
        return {"gates": np.concatenate(d_gates, axis=-1), "cell": d_cell * f}

    return (o * shown, new_cell), backward


@in_floats
def lstm(
    x: Array,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array,
    hidden: Array,
    cell: Array,
    lengths: Array | None = None,
) -> Result:
    def step(gates: Array, state: Gradients) -> Result:
        return lstm_cell(gates, state["cell"])

    return unroll(
        step, x, kernel, recurrent_kernel, bias, {"hidden": hidden, "cell": cell}, lengths
    )


@in_floats
def gru_cell(gates: Array, hidden: Array) -> Result:
    z, r, from_input, from_hidden = np.split(gates, 4, axis=-1)
    z, r = sigmoid(z)[0], sigmoid(r)[0]
    candidate = np.tanh(from_input + r * from_hidden)

    def backward(dy: Array) -> Gradients:
        d_sum = dy * (1 - z) * (1 - candidate**2)  # by what goes into the tanh
        d_z, d_r = dy * (hidden - candidate) * z * (1 - z), d_sum * from_hidden * r * (1 - r)
        return {"gates": np.concatenate([d_z, d_r, d_sum, d_sum * r], axis=-1), "hidden": dy * z}

    return z * hidden + (1 - z) * candidate, backward


@in_floats
def gru(
    x: Array,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array,
    hidden: Array,
    lengths: Array | None = None,
) -> Result:
    def step(gates: Array, state: Gradients) -> Result:
        new, cell_backward = gru_cell(gates, state["hidden"])
        return (new,), cell_backward

    z, r, from_input, from_hidden = np.split(np.arange(len(bias)), 4)  # the gates' columns
    columns = {"kernel": np.r_[z, r, from_input], "recurrent_kernel": np.r_[z, r, from_hidden]}
    wide, wide_recurrent = (np.zeros([len(each), len(bias)]) for each in (kernel, recurrent_kernel))
    wide[:, columns["kernel"]] = kernel
    wide_recurrent[:, columns["recurrent_kernel"]] = recurrent_kernel
    y, wide_backward = unroll(step, x, wide, wide_recurrent, bias, {"hidden": hidden}, lengths)

    def backward(*upstream: Array) -> Gradients:
        d = wide_backward(*upstream)
        return d | {name: d[name][:, places] for name, places in columns.items()}

    return y, backward


@in_floats
def rnn(
    x: Array,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array,
    hidden: Array,
    lengths: Array | None = None,
) -> Result:
    def step(gates: Array, _: Gradients) -> Result:
        new = np.tanh(gates)
        return (new,), lambda d_hidden: {"gates": d_hidden * (1 - new**2)}

    return unroll(step, x, kernel, recurrent_kernel, bias, {"hidden": hidden}, lengths)


def unroll(
    step: Callable[[Array, Gradients], Result],
    x: Array,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array,
    state: dict[str, Array],
    lengths: Array | None,
) -> Result:
    batch, time, _ = x.shape
    mask = np.arange(time) < (np.full(batch, time) if lengths is None else lengths)[:, None]
    outputs, history = [], []
    for t in range(time):
        real = mask[:, t, None]
        new, step_backward = step(
            x[:, t] @ kernel + state["hidden"] @ recurrent_kernel + bias, state
        )
        history.append((state["hidden"], step_backward))
        state = {
            name: np.where(real, value, state[name]) for name, value in zip(state, new, strict=True)
        }
        outputs.append(real * state["hidden"])

    def backward(d_outputs: Array, *d_last: Array) -> Gradients:
        d = {
            "x": 0 * x,
            "kernel": 0 * kernel,
            "recurrent_kernel": 0 * recurrent_kernel,
            "bias": 0 * bias,
        }
        d_state = dict(zip(state, d_last, strict=True))
        for t in reversed(range(time)):
            real, (hidden, step_backward) = mask[:, t, None], history[t]
            d_state["hidden"] = d_state["hidden"] + real * d_outputs[:, t]
            d_step = step_backward(*(real * gradient for gradient in d_state.values()))
            d_gates = d_step["gates"]
            d["x"][:, t] = d_gates @ kernel.T
            d["kernel"] += x[:, t].T @ d_gates  # shared weights collect from every step
            d["recurrent_kernel"] += hidden.T @ d_gates
            d["bias"] += d_gates.sum(0)
            d_step["hidden"] = d_gates @ recurrent_kernel.T + d_step.get("hidden", 0)
            # A padded step copied its state, so the gradient passes through it untouched.
            d_state = {name: np.where(real, d_step[name], d_state[name]) for name in d_state}
        return {**d, **d_state}

    return (np.stack(outputs, axis=1), *state.values()), backward
