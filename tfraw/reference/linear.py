"""Matrix products, look-ups and reshaping."""

from collections.abc import Callable

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats


@in_floats
def dense(x: Array, kernel: Array, bias: Array) -> Result:
    def backward(dy: Array) -> Gradients:
        return {"x": dy @ kernel.T, "kernel": x.T @ dy, "bias": dy.sum(0)}

    return x @ kernel + bias, backward


@in_floats
def flatten(x: Array) -> Result:
    return x.reshape(len(x), -1), lambda dy: {"x": dy.reshape(x.shape)}


@in_floats
def embedding(ids: Array, table: Array) -> Result:
    def backward(dy: Array) -> Gradients:
        d_table = np.zeros_like(table)
        np.add.at(d_table, ids, dy)  # a token that occurs twice collects both gradients
        return {"table": d_table}

    return table[ids], backward


@in_floats
def time_distributed(x: Array, function: Callable[[Array], Result]) -> Result:
    outputs, backwards = zip(*(function(x[:, t]) for t in range(x.shape[1])), strict=True)

    def backward(dy: Array) -> Gradients:
        steps = [next(iter(back(dy[:, t]).values())) for t, back in enumerate(backwards)]
        return {"x": np.stack(steps, axis=1)}

    return np.stack(outputs, axis=1), backward
