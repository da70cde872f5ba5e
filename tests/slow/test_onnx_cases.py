"""The ONNX standard's own test cases, as an oracle that shares nothing with our reference.

Those of images in two dimensions are taken, with the usual options. `OTHER_OPTIONS` has the rest.
"""

import importlib
import math
import warnings

import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx.backend.test.case import node
from onnx.reference import ReferenceEvaluator

from tfraw import ops

OTHER_OPTIONS = {
    *("ceil_mode", "count_include_pad", "storage_order", "output_shape", "output_padding", "alpha"),
    *("scale", "softcap", "softmax_precision", "qk_matmul_output_mode", "direction", "layout"),
    *("left_window_size", "right_window_size"),
}


def window(x, size, pads=(0, 0, 0, 0), auto_pad=b"NOTSET", strides=(1, 1)):
    padding = (pads[0], pads[2]), (pads[1], pads[3])
    if auto_pad == b"SAME_UPPER":
        padding = "SAME"
    elif auto_pad == b"SAME_LOWER":  # the odd pixel goes first
        axes = zip(x.shape[2:], size, strides, strict=True)
        missing = [(math.ceil(n / step) - 1) * step + taps - n for n, taps, step in axes]
        padding = tuple((n - n // 2, n // 2) for n in missing)
    return {"padding": padding, "strides": tuple(strides), "data_format": "NCHW"}


def conv(x, w, kernel_shape, **options):
    return ops.conv2d(x, tf.transpose(w, [2, 3, 1, 0]), **window(x, kernel_shape, **options))


def conv_transpose(x, w, group=1, dilations=1, **options):
    options = {**window(x, w.shape[2:], **options), "dilations": dilations}
    groups = zip(
        tf.split(x, group, 1), tf.split(tf.transpose(w, [2, 3, 1, 0]), group, 3), strict=True
    )
    return tf.concat([ops.conv2d_transpose(*each, **options) for each in groups], 1)


def pooling(op):
    return lambda x, kernel_shape, **options: op(
        x, kernel_shape, **window(x, kernel_shape, **options)
    )


def of_rows(op):
    def normalized(x, *weights, axis=-1, **options):
        rows = tf.reshape(x, [math.prod(x.shape[:axis]), -1])
        return tf.reshape(op(rows, *(tf.reshape(w, [-1]) for w in weights), **options), x.shape)

    return normalized


def group_norm(x, gamma, beta, num_groups, **options):
    y = ops.group_norm(tf.transpose(x, [0, 2, 3, 1]), gamma, beta, num_groups, **options)
    return tf.transpose(y, [0, 3, 1, 2])


def batch_norm(x, gamma, beta, mean, variance, epsilon=1e-5, training_mode=0):
    if training_mode:
        return ops.batch_norm(x, gamma, beta, epsilon, axis=1)[0]
    return ops.normalize(x, mean, variance, gamma, beta, epsilon, axis=1)


def attention(q, k, v, is_causal=0, q_num_heads=None, kv_num_heads=None):
    if len(q.shape) == 3:
        return ops.attention(q, k, v, q_num_heads, bool(is_causal), key_heads=kv_num_heads)
    flat = (tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [len(x), x.shape[2], -1]) for x in (q, k, v))
    y = attention(*flat, is_causal, q.shape[1], k.shape[1])
    return tf.transpose(tf.reshape(y, [*y.shape[:2], q.shape[1], -1]), [0, 2, 1, 3])


def recurrent(op, order):
    """`order` is that of our gates among ONNX's. Its cases compare the last hidden state."""

    def run(x, w, r, b=None, *, hidden_size):
        columns = np.concatenate([np.arange(hidden_size) + hidden_size * gate for gate in order])
        of_x, of_state = np.zeros([2, len(columns)], np.float32) if b is None else np.split(b[0], 2)
        bias = (of_x + of_state)[columns]
        if op is ops.gru:
            bias = np.r_[bias[: 2 * hidden_size], of_x[-hidden_size:], of_state[-hidden_size:]]
        state = [tf.zeros([x.shape[1], hidden_size])] * (2 if op is ops.lstm else 1)
        kernels = (each[0].numpy().T[:, columns] for each in (w, r))
        return op(tf.transpose(x, [1, 0, 2]), *kernels, bias, *state)[1][None]

    return run


OURS = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "MaxPool": pooling(ops.max_pool),
    "AveragePool": pooling(ops.average_pool),
    "GlobalAveragePool": lambda x: ops.global_average_pool(x, None, "NCHW")[:, :, None, None],
    "LayerNormalization": of_rows(ops.layer_norm),
    "RMSNormalization": of_rows(ops.rms_norm),
    "GroupNormalization": group_norm,
    "BatchNormalization": batch_norm,
    "Gelu": lambda x, approximate=None: ops.gelu(x, approximate == b"tanh"),
    "Swish": ops.silu,
    "Attention": attention,
    "LSTM": recurrent(ops.lstm, (0, 2, 3, 1)),
    "GRU": recurrent(ops.gru, (0, 1, 2)),
    "RNN": recurrent(ops.rnn, (0,)),
}


def cases():
    with warnings.catch_warnings(action="ignore"):  # importing a module makes its cases
        for name in OURS:
            module = "batch_normalization" if name == "BatchNormalization" else name.lower()
            importlib.import_module(f"{node.__name__}.{module}")
    for case in node._NodeTestCases:
        (first, *others), (inputs, outputs) = case.model.graph.node, case.data_sets[0]
        kind = first.op_type
        options = {each.name: onnx.helper.get_attribute_value(each) for each in first.attribute}
        if options.get("alpha") == 1:
            del options["alpha"]
        has_windows = kind.startswith("Conv") or kind.endswith("Pool")
        is_usual = not (
            others
            or options.keys() & OTHER_OPTIONS
            or (kind.endswith("Pool") and "dilations" in options)
            or (has_windows and inputs[0].ndim != 4)
            or len(inputs) > {"Attention": 3, "LSTM": 4}.get(kind, 5)  # masks, caches and peepholes
            or getattr(inputs[0], "dtype", None) != np.float32
        )
        if is_usual and kind in OURS:
            if kind == "GRU":  # the cases reset before the product, and ours does so after it
                first.attribute.append(onnx.helper.make_attribute("linear_before_reset", 1))
                given = dict(zip(first.input, inputs, strict=True))
                outputs = ReferenceEvaluator(case.model).run(None, given)
            expected = outputs[-1 if kind in ("LSTM", "GRU", "RNN") else 0]
            yield pytest.param(kind, inputs, options, expected, id=case.name)


@pytest.mark.parametrize(("kind", "inputs", "options", "expected"), list(cases()))
def test_the_case(kind, inputs, options, expected):
    found = OURS[kind](*map(tf.constant, inputs), **options)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, strict=True)
