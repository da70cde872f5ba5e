"""Round a convolution's filters up to a multiple of eight with zeros, and cut them off later.

oneDNN works on eight channels at a time, and takes up to twice as long over 30 as over 32. Cutting
the filler off costs a copy, so a pool or a convolution that comes next reaches back for the wide
tensor instead, and TensorFlow prunes the cut.
"""

import tensorflow as tf

_CUT = "without_filler"


def width(channels: int) -> int:
    """Fewer than eight channels are left alone: the filler would be most of the work."""
    return channels if channels < 8 else channels + -channels % 8


def fill(x: tf.Tensor, axis: int, size: int) -> tf.Tensor:
    """Append zeros along an axis. A `tf.pad` in front of a kernel crashes oneDNN's graph pass."""
    x = tf.convert_to_tensor(x)
    shape = list(x.shape)
    shape[axis] = size - shape[axis]
    return tf.concat([x, tf.zeros(shape, x.dtype)], axis) if shape[axis] else x


def cut(wide: tf.Tensor, channels: int) -> tf.Tensor:
    if wide.shape[-1] == channels:
        return wide
    return tf.slice(wide, [0, 0, 0, 0], [-1, -1, -1, channels], name=_CUT)


def uncut(x: tf.Tensor) -> tf.Tensor:
    """`x` with its filler, if it is a cut tensor or the ReLU of one; otherwise `x` itself."""
    if not tf.is_symbolic_tensor(x):
        return x
    if x.op.type == "Relu":
        wide = uncut(x.op.inputs[0])
        with tf.name_scope(f"{x.op.name}/"):
            return x if wide is x.op.inputs[0] else tf.nn.relu(wide)
    return x.op.inputs[0] if x.op.name.endswith(_CUT) else x
