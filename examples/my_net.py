"""A model of your own: python main.py --model=examples/my_net.py:MyNet --epochs=1

Any `tf.Module` will do. tfraw passes whichever of these arguments it has a name for.
"""

import tensorflow as tf

from tfraw import layers, ops


class MyNet(tf.Module):
    """A small network with a skip connection, which no stack of layers can express."""

    def __init__(self, input_shape, classes, seed=0, dtype=tf.float32):
        super().__init__()
        key, (height, width, channels) = ops.Key(seed), input_shape
        self.stem = layers.Conv2D(channels, 16, 3, key.fold(0), strides=2, dtype=dtype)
        self.branch = layers.Conv2D(16, 16, 3, key.fold(1), padding="SAME", dtype=dtype)
        self.dropout = layers.Dropout(0.1)
        features = (height - 1) // 2 * ((width - 1) // 2) * 16
        self.output = layers.Dense(features, classes, key.fold(2), dtype=dtype)

    def __call__(self, x, training=False, key=None):
        with tf.name_scope("stem"):  # the scopes name the rows of `summary` and `profile`
            x = ops.relu(self.stem(x))  # [batch, 13, 13, 16]
        with tf.name_scope("branch"):
            x += ops.relu(self.branch(x))
        with tf.name_scope("output"):
            return self.output(self.dropout(ops.flatten(x), training, key))  # [batch, classes]
