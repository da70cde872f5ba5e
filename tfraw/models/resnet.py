"""ResNet (He and others, 2015). The defaults and the shapes are those of ResNet-18."""

import itertools
from collections.abc import Callable, Sequence

import tensorflow as tf

from tfraw import ops
from tfraw.layers import BatchNorm
from tfraw.layers.initializers import Initializer, he_normal


class ConvNorm(tf.Module):
    """A convolution, then batch normalisation, whose shift makes a bias needless."""

    def __init__(self, kernel: tf.Tensor, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = tf.Variable(kernel), stride
        self.norm = BatchNorm(kernel.shape[3], momentum=0.9, epsilon=1e-5, dtype=kernel.dtype)

    def __call__(self, x: tf.Tensor, training: bool) -> tf.Tensor:
        # With a stride, SAME would pad one side more than the other, and move every window.
        x = ops.conv2d(x, self.kernel, strides=self.stride, padding=self.kernel.shape[0] // 2)
        return self.norm(x, training)


class Block(tf.Module):
    """relu(x + f(x)), where f is two or three convolutions. So a block learns only a change."""

    def __init__(
        self, conv: Callable[..., ConvNorm], channels: int, filters: int, stride: int, thin: bool
    ) -> None:
        super().__init__()
        if thin:  # a bottleneck: the costly 3 x 3 window gets a quarter of the channels
            self.conv1 = conv(1, channels, filters // 4)
            self.conv2 = conv(3, filters // 4, filters // 4, stride)
        else:
            self.conv1, self.conv2 = conv(3, channels, filters, stride), conv(3, filters, filters)
        self.conv3 = conv(1, filters // 4, filters) if thin else None
        keeps_shape = channels == filters and stride == 1
        self.shortcut = None if keeps_shape else conv(1, channels, filters, stride)

    def __call__(self, x: tf.Tensor, training: bool) -> tf.Tensor:
        h = ops.relu(self.conv1(x, training))
        h = self.conv2(h, training)
        if self.conv3:
            h = self.conv3(ops.relu(h), training)
        return ops.relu(h + (self.shortcut(x, training) if self.shortcut else x))


class ResNet(tf.Module):
    """Images -> a stem -> stages of blocks, each on half the side -> a score for each class."""

    def __init__(
        self,
        classes: int,
        seed: int = 0,
        dtype: tf.DType = tf.float32,
        *,
        channels: int = 3,
        stem: int = 64,
        widths: Sequence[int] = (64, 128, 256, 512),
        depths: Sequence[int] = (2, 2, 2, 2),
        bottleneck: bool = False,
        initializer: Initializer = he_normal,
    ) -> None:
        super().__init__()
        keys = map(ops.Key(seed).fold, itertools.count())

        def conv(size: int, channels: int, filters: int, stride: int = 1) -> ConvNorm:
            return ConvNorm(initializer([size, size, channels, filters], next(keys), dtype), stride)

        self.stem, width = conv(7, channels, stem, stride=2), stem
        self.stages: dict[str, Block] = {}
        for stage, (filters, depth) in enumerate(zip(widths, depths, strict=True), 1):
            for n in range(1, depth + 1):
                stride = 2 if stage > 1 and n == 1 else 1
                block = Block(conv, width, filters, stride, bottleneck)
                self.stages[f"stage{stage}_block{n}"], width = block, filters
        self.output_kernel = tf.Variable(tf.zeros([width, classes], dtype))
        self.output_bias = tf.Variable(tf.zeros([classes], dtype))

    def __call__(
        self, x: tf.Tensor, training: bool = False, key: ops.Key | None = None
    ) -> tf.Tensor:
        return self.head(self.features(x, training))

    def features(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        with tf.name_scope("stem"):
            x = ops.relu(self.stem(x, training))  # [batch, 112, 112, 64]
            x = ops.max_pool(x, size=3, strides=2, padding=1)  # [batch, 56, 56, 64]
        for name, block in self.stages.items():
            with tf.name_scope(name):
                x = block(x, training)  # at the end, [batch, 7, 7, 512]
        return ops.global_average_pool(x)  # [batch, 512]

    def head(self, features: tf.Tensor) -> tf.Tensor:
        with tf.name_scope("output"):
            return ops.dense(features, self.output_kernel, self.output_bias)  # [batch, 1000]
