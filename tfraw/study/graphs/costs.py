"""What one TensorFlow operation costs, and how far it sees."""

import math

import tensorflow as tf

_ELEMENTWISE = {
    *("Add", "AddV2", "BiasAdd", "Sub", "Mul", "RealDiv", "Neg", "Maximum", "Minimum", "Square"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh", "Erf", "Softplus", "Softmax"),
    *("Exp", "Log", "Sqrt", "Rsqrt", "Pow", "Abs", "SquaredDifference"),
    *("Sin", "Cos", "Sign", "Reciprocal", "DivNoNan", "LogSoftmax"),
    *("ReluGrad", "Relu6Grad", "LeakyReluGrad", "EluGrad", "SeluGrad", "SigmoidGrad", "TanhGrad"),
    *("SoftplusGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad"),
}
# Reductions and updates: the FLOPs for each value of the largest input.
_PER_INPUT_VALUE = {
    **dict.fromkeys(("Mean", "Sum", "BiasAddGrad", "UnsortedSegmentSum"), 1),
    **dict.fromkeys(("AssignAddVariableOp", "AssignSubVariableOp"), 1),
    **dict.fromkeys(("ResourceScatterAdd", "ResourceScatterSub"), 1),
    # The softmax, the loss and its gradient, in one kernel.
    **dict.fromkeys(("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"), 3),
    "L2Loss": 2,
    "ResourceApplyGradientDescent": 2,
    "ResourceApplyMomentum": 4,
    "ResourceApplyKerasMomentum": 4,
    "ResourceApplyAdagrad": 6,
    "ResourceApplyAdagradV2": 7,
    "ResourceApplyRMSProp": 11,
    "ResourceApplyAdam": 12,
}
_UPDATES = ("ResourceApply", "ResourceSparseApply")  # any other counts as gradient descent
_CONVOLUTIONS, _POOLS = ("Conv2D", "DepthwiseConv2dNative"), ("MaxPool", "AvgPool")
PRODUCTS = (
    "MatMul",
    "BatchMatMulV2",
    "BatchMatMulV3",
    "Einsum",
    *_CONVOLUTIONS,
    "Conv2DBackpropInput",
    "Conv2DBackpropFilter",
    "DepthwiseConv2dNativeBackpropInput",
    "DepthwiseConv2dNativeBackpropFilter",
)

Field = tuple[tuple[int, int], ...]  # for the height and the width: pixels seen, and the step


def flops(operation: tf.Operation) -> int:
    """A multiplication and an addition count one each, and so does any element-wise function."""
    kind = operation.type
    shapes = [tensor.shape for tensor in (*operation.inputs, *operation.outputs[:1])]
    if not shapes or not all(shape.is_fully_defined() for shape in shapes):
        return 0
    inputs = [shape.as_list() for shape in shapes[: len(operation.inputs)]]
    output = shapes[-1].as_list()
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
        case "DepthwiseConv2dNativeBackpropInput" | "DepthwiseConv2dNativeBackpropFilter":
            kernel = inputs[1] if kind.endswith("Input") else output
            return int(2 * math.prod(inputs[2]) * math.prod(kernel[:2]))
        case "MaxPool" | "AvgPool" | "MaxPoolGrad" | "AvgPoolGrad":
            windows = size if kind in _POOLS else math.prod(inputs[-1])
            return int(windows * math.prod(operation.get_attr("ksize")))
        case "AddN":
            return int(size * (len(inputs) - 1))
        case _ if kind in _PER_INPUT_VALUE or kind.startswith(_UPDATES):
            return int(_PER_INPUT_VALUE.get(kind, 2) * max(map(math.prod, inputs)))
    return int(size) if kind in _ELEMENTWISE else 0


def widened(field: Field, operation: tf.Operation) -> Field:
    """The receptive field of an operation's output, given that of its input."""
    if operation.type in _POOLS:
        spans = operation.get_attr("ksize")[1:3]
    elif operation.type in _CONVOLUTIONS:
        taps, dilations = operation.inputs[1].shape[:2], operation.get_attr("dilations")[1:3]
        spans = [
            (count - 1) * dilation + 1 for count, dilation in zip(taps, dilations, strict=True)
        ]
    elif operation.type == "Conv2DBackpropInput":  # a transposed convolution takes shorter steps
        pairs = zip(
            field, operation.inputs[1].shape, operation.get_attr("strides")[1:], strict=False
        )
        return tuple(
            (seen + (math.ceil(taps / stride) - 1) * step, max(1, step // stride))
            for (seen, step), taps, stride in pairs
        )
    else:
        return field
    strides = operation.get_attr("strides")[1:3]
    return tuple(
        (seen + (span - 1) * step, step * stride)
        for (seen, step), span, stride in zip(field, spans, strides, strict=True)
    )
