"""Matrix products, look-ups and reshaping."""

from collections.abc import Callable

import numpy as np

from tfraw.reference.conventions import Array, Gradients, Result, in_floats


@in_floats
def dense(x: Array, kernel: Array, bias: Array | None = None) -> Result:
    def backward(dy: Array) -> Gradients:
        rows, d_rows = x.reshape(-1, x.shape[-1]), dy.reshape(-1, dy.shape[-1])
        gradients = {"x": dy @ kernel.T, "kernel": rows.T @ d_rows}
        return gradients if bias is None else {**gradients, "bias": d_rows.sum(0)}

    return x @ kernel + (0 if bias is None else bias), backward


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
