"""One number of an op's output, worked out again from what the op was given."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.study.graphs import tracing
from tfraw.study.loaded_model import traced
from tfraw.training.network import Network

_WINDOWS = ("Conv2D", "MaxPool", "AvgPool")
_OPENS = ("conv2d", "max_pool", "average_pool", "dense", "time_distributed", "MatMul", *_WINDOWS)
Box = tuple[tuple[int, int], ...]  # for the rows and the columns: the first, and the one past it


@dataclass(frozen=True)
class Working:
    """`tables` are [channels, rows, columns]; `steps` lead from them to the `result`."""

    tables: dict[str, np.ndarray]
    steps: dict[str, float]
    result: float
    field: Box | None = None  # the pixels of the input that it depends on


class Arithmetic:
    def __init__(self, network: Network, batch_size: int) -> None:
        network = network.with_settings(precision="float32")
        self.kernels: dict[str, tf.Operation] = {}  # the one that does each op's work

        def operands(x: tf.Tensor) -> dict[str, Any]:
            found = {}
            for node in tracing.nodes(x, network(x)):
                kernels = [op for op in node.operations if op.type in (*_WINDOWS, "MatMul")]
                if node.kind in _OPENS and len(kernels) == 1:
                    self.kernels[node.name] = kernels[0]
                    bias = [op.inputs[1] for op in node.operations if op.type == "AddV2"][-1:]
                    found[node.name] = node.output, list(kernels[0].inputs), bias
            return found

        with tracing.in_full_view():
            self._operands = traced(operands).get_concrete_function(network.input_spec(batch_size))

    def of(self, batch: np.ndarray, name: str, index: tuple[int, ...]) -> Working:
        """Of the batch's first example."""
        if name not in self.kernels:
            raise TfrawError("only a convolution, a pool, a dense layer or the softmax opens")
        found = self._operands(tf.constant(batch))[name]
        output, inputs, bias = tf.nest.map_structure(np.asarray, found)
        if len(index) != output.ndim - 1 or not all(
            0 <= i < n for i, n in zip(index, output.shape[1:], strict=True)
        ):
            raise TfrawError(f"give a place within {list(output.shape[1:])}, counted from 0")
        kernel, real = self.kernels[name], float(output[0][index])
        if kernel.type == "MatMul":
            row, unit = divmod(int(np.ravel_multi_index(index, output.shape[1:])), output.shape[-1])
            x, weights = (
                each.T if kernel.get_attr(flag) else each
                for each, flag in zip(inputs, ("transpose_a", "transpose_b"), strict=True)
            )
            working = _weighted(x[None, None, row], weights[None, None, :, unit], bias, unit)
        else:
            working = _of_window(kernel, inputs, bias, index)
        if not math.isclose(working.result, real, rel_tol=1e-3, abs_tol=1e-3):
            raise TfrawError(f"{name} does more than this page can work out")
        return working


def of_softmax(logits: np.ndarray, index: int) -> Working:
    powers = np.exp(logits.astype(np.float64) - logits.max())
    tables = {"logits": logits[None, None], "exp(logit - largest)": powers[None, None]}
    steps = {"this class's power": powers[index], "divided by the sum of all": powers.sum()}
    return Working(tables, steps, powers[index] / powers.sum())


def _weighted(
    x: Any, weights: Any, bias: list[Any], unit: int, field: Box | None = None
) -> Working:
    products = x.astype(np.float64) * weights + 0.0  # which makes -0 into 0
    steps = {"the sum of the products": products.sum()}
    if bias and bias[0].ndim == 1:
        steps["plus the bias"] = bias[0][unit]
    tables = {"input": x, "weights": weights, "products": products}
    return Working(tables, steps, float(sum(steps.values())), field)


def _of_window(kernel: tf.Operation, inputs: Any, bias: Any, index: tuple[int, ...]) -> Working:
    (i, j, channel), x = index, inputs[0][0]
    box = _read_by(kernel, ((i, i + 1), (j, j + 1)))
    inside = tuple(slice(max(0, start), stop) for start, stop in box)
    field = _receptive_field(kernel, ((i, i + 1), (j, j + 1)))
    if kernel.type == "Conv2D":
        padding = [(max(0, -a), max(0, b - n)) for (a, b), n in zip(box, x.shape, strict=False)]
        window = np.pad(x[inside], [*padding, (0, 0)])
        pair = (np.moveaxis(each, -1, 0) for each in (window, inputs[1][..., channel]))
        return _weighted(next(pair), next(pair), bias, channel, field)
    window = x[inside][None, :, :, channel]  # padding does not count
    what, value = ("largest", window.max()) if kernel.type == "MaxPool" else ("mean", window.mean())
    return Working({"input": window}, {f"the {what}": value}, float(value), field)


def _read_by(kernel: tf.Operation, box: Box) -> Box:
    """The part of a kernel's input, padding included, behind a part of its output."""
    spans = kernel.inputs[1].shape[:2] if kernel.type == "Conv2D" else kernel.get_attr("ksize")[1:3]
    read = []
    for axis, ((start, stop), span) in enumerate(zip(box, spans, strict=True), 1):
        stride, size = kernel.get_attr("strides")[axis], kernel.inputs[0].shape[axis]
        padding = max(0, (kernel.outputs[0].shape[axis] - 1) * stride + span - size) // 2
        if kernel.get_attr("padding") == b"EXPLICIT":
            padding = kernel.get_attr("explicit_paddings")[2 * axis]
        read.append((start * stride - padding, (stop - 1) * stride + span - padding))
    return tuple(read)


def _receptive_field(kernel: tf.Operation, box: Box) -> Box | None:
    """Walk back to the input. None if an op on the way moves pixels in some other way."""
    boxes = {kernel.name: box}
    for operation in reversed(tracing.leading_to(kernel.outputs[0])):
        if (box := boxes.get(operation.name, ())) and not operation.inputs:
            return box if operation.type == "Placeholder" else None
        is_window = operation.type in _WINDOWS
        images = [x for x in operation.inputs[: 1 if is_window else None] if x.shape.rank == 4]
        for x in images if box else ():
            if not is_window and x.shape[1:3] != operation.outputs[0].shape[1:3]:
                return None
            read = _read_by(operation, box) if is_window else box
            boxes[x.op.name] = tuple(
                (max(0, min(a, c)), min(size, max(b, d)))  # where two branches meet, both count
                for (a, b), (c, d), size in zip(
                    read, boxes.get(x.op.name, read), x.shape[1:3], strict=True
                )
            )
    return None
