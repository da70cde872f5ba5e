"""What one TensorFlow operation costs, and how far it sees."""

import math

import tensorflow as tf

_ELEMENTWISE = {
    *("Add", "AddV2", "BiasAdd", "Sub", "Mul", "RealDiv", "Neg", "Maximum", "Minimum", "Square"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh", "Erf", "Softplus", "Softmax"),
    *("Exp", "Log", "Sqrt", "Rsqrt", "Pow", "Abs", "SquaredDifference"),
}
_CONVOLUTIONS, _POOLS = ("Conv2D", "DepthwiseConv2dNative"), ("MaxPool", "AvgPool")
PRODUCTS = (
    "MatMul",
    "BatchMatMulV2",
    "BatchMatMulV3",
    "Einsum",
    *_CONVOLUTIONS,
    "Conv2DBackpropInput",
    "Conv2DBackpropFilter",
)

Field = tuple[tuple[int, int], ...]  # for the height and the width: pixels seen, and the step


def flops(operation: tf.Operation) -> int:
    """A multiplication and an addition count one each, and so does any element-wise function."""
    kind = operation.type
    if kind not in (*PRODUCTS, *_POOLS, *_ELEMENTWISE, "Mean", "Sum"):
        return 0
    shapes = [tensor.shape for tensor in (operation.outputs[0], *operation.inputs)]
    if not all(shape.is_fully_defined() for shape in shapes):
        return 0
    output, *inputs = (shape.as_list() for shape in shapes)
    size = math.prod(output)
    match kind:
        case "MatMul" | "BatchMatMulV2" | "BatchMatMulV3":
            is_transposed = operation.get_attr("transpose_a" if kind == "MatMul" else "adj_x")
            return int(2 * size * inputs[0][-2 if is_transposed else -1])
        case "Einsum":
            terms = operation.get_attr("equation").decode().split("->")[0].split(",")
            axes = {
                a: n
                for term, shape in zip(terms, inputs, strict=True)
                for a, n in zip(term[::-1], shape[::-1], strict=False)
            }
            return int(2 * math.prod(axes.values()))
        case "Conv2D" | "DepthwiseConv2dNative":
            return int(2 * size * math.prod(inputs[1][: 3 if kind == "Conv2D" else 2]))
        case "Conv2DBackpropInput" | "Conv2DBackpropFilter":
            kernel = inputs[1] if kind == "Conv2DBackpropInput" else output
            return int(2 * math.prod(inputs[2]) * math.prod(kernel[:3]))
        case "MaxPool" | "AvgPool":
            return int(size * math.prod(operation.get_attr("ksize")))
        case "Mean" | "Sum":
            return int(math.prod(inputs[0]))
    return int(size)


def widened(field: Field, operation: tf.Operation) -> Field:
    """The receptive field of an operation's output, given that of its input."""
    if operation.type in _POOLS:
        spans = operation.get_attr("ksize")[1:3]
    elif operation.type in _CONVOLUTIONS:
        taps, dilations = operation.inputs[1].shape[:2], operation.get_attr("dilations")[1:3]
        spans = [
            (count - 1) * dilation + 1 for count, dilation in zip(taps, dilations, strict=True)
        ]
    else:
        return field
    strides = operation.get_attr("strides")[1:3]
    return tuple(
        (seen + (span - 1) * step, step * stride)
        for (seen, step), span, stride in zip(field, spans, strides, strict=True)
    )
