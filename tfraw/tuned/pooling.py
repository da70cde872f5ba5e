"""Pool first, then add the bias and activate: the same function on a quarter of the values.

    max(f(a + bias), f(b + bias)) = f(max(a, b) + bias)

holds for any f that never decreases. A traced tensor knows the op that made it, so the twin looks
behind its input, pools what it finds there, and repeats the op on the result. The original op is
left with no reader, and TensorFlow prunes it.

oneDNN adds a bias and rectifies for free at the end of a convolution, so for that common case only
the backward pass changes its order.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw import tuned
from tfraw.tuned import filler
from tfraw.tuned.gradients import with_gradient

_NEVER_DECREASING = {"Relu": tf.nn.relu, "Sigmoid": tf.sigmoid, "Tanh": tf.tanh}


def max_pool(plain: Callable[..., tf.Tensor], x: tf.Tensor, **window: Any) -> tf.Tensor:
    pool = functools.partial(plain, **window)
    applies = window["data_format"] == "NHWC" and window["padding"] in ("SAME", "VALID")
    if applies and tuned.may_reorder() and tf.is_symbolic_tensor(x):
        return _pool_first(pool, x)
    return pool(x)


def _pool_first(pool: Callable[..., tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    if (wide := filler.uncut(x)) is not x:
        return filler.cut(_pool_first(pool, wide), x.shape[-1])
    kind, inputs = x.op.type, x.op.inputs
    if kind == "Relu" and tuned.runs_kernels() and _adds_a_bias(inputs[0]):
        again = functools.partial(_rectify_and_pool, pool, x.op.name)
        return with_gradient(again, *inputs[0].op.inputs)
    if kind in _NEVER_DECREASING:
        return _NEVER_DECREASING[kind](_pool_first(pool, inputs[0]))
    if kind == "LeakyRelu" and x.op.get_attr("alpha") >= 0:
        return tf.nn.leaky_relu(_pool_first(pool, inputs[0]), x.op.get_attr("alpha"))
    if kind == "Cast" and (inputs[0].dtype, x.dtype) == (tf.float32, tf.bfloat16):
        return tf.cast(_pool_first(pool, inputs[0]), x.dtype)
    if _adds_a_bias(x):
        return tf.nn.bias_add(_pool_first(pool, inputs[0]), inputs[1])
    return pool(x)


def _rectify_and_pool(
    pool: Callable[..., tf.Tensor], relu_name: str, x: tf.Tensor, bias: tf.Tensor
) -> tuple[tf.Tensor, Callable[..., Any]]:
    with tf.name_scope(f"{relu_name}/"):  # the fused kernel will go by this name
        rectified = tf.nn.relu(tf.nn.bias_add(x, bias))
    y = pool(rectified)
    window = {name: y.op.get_attr(name) for name in ("ksize", "strides", "padding")}

    def backward(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        dy = tf.raw_ops.ReluGrad(gradients=dy, features=y)
        dx = tf.raw_ops.MaxPoolGrad(orig_input=rectified, orig_output=y, grad=dy, **window)
        return dx, tf.raw_ops.BiasAddGrad(out_backprop=dy)

    return y, backward


def _adds_a_bias(x: tf.Tensor) -> bool:
    """Whether `x` is pictures plus one number for each channel, with the channels last."""
    if x.op.type == "BiasAdd":
        return bool(x.op.get_attr("data_format") == b"NHWC")
    shapes = [operand.shape for operand in x.op.inputs]
    return x.op.type == "AddV2" and shapes == [x.shape, x.shape[3:]]
