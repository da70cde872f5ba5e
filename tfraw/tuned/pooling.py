"""Pool first, then add the bias and activate: the same function on a quarter of the values.

    max(f(a + bias), f(b + bias)) = f(max(a, b) + bias)

holds for any f that never decreases. A traced tensor knows the op that made it, so the twin looks
behind its input, pools what it finds there, and repeats the op on the result. The original op is
left with no reader, and TensorFlow prunes it.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned

_NEVER_DECREASING = {"Relu": tf.nn.relu, "Sigmoid": tf.sigmoid, "Tanh": tf.tanh}


def max_pool(plain: Callable[..., tf.Tensor], x: tf.Tensor, **window: Any) -> tf.Tensor:
    if not (tuned.may_reorder() and tf.is_symbolic_tensor(x)):
        return plain(x, **window)
    made_by = x.op

    def pooled_input() -> tf.Tensor:
        return max_pool(plain, made_by.inputs[0], **window)

    if made_by.type in _NEVER_DECREASING:
        return _NEVER_DECREASING[made_by.type](pooled_input())
    if made_by.type == "LeakyRelu" and made_by.get_attr("alpha") >= 0:
        return tf.nn.leaky_relu(pooled_input(), made_by.get_attr("alpha"))
    if made_by.type in ("AddV2", "BiasAdd") and window["data_format"] == "NHWC":
        pictures, bias = made_by.inputs
        is_channels_first = made_by.type == "BiasAdd" and made_by.get_attr("data_format") == b"NCHW"
        if bias.shape.rank == 1 and pictures.shape[1:] == x.shape[1:] and not is_channels_first:
            return pooled_input() + bias
    return plain(x, **window)
