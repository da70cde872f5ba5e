"""Pure functions on tensors: the mathematics of every layer, with no variables of their own.

Each has a NumPy reference in `tfraw.reference` and an entry in `tfraw.ops.catalogue`. They work in
any TensorFlow program.
"""

from tfraw.ops.activations import (
    antirectifier,
    gelu,
    leaky_relu,
    relu,
    sigmoid,
    silu,
    softmax,
    tanh,
)
from tfraw.ops.attention import attention, rotary
from tfraw.ops.convolution import conv2d, conv2d_transpose
from tfraw.ops.linear import dense, embedding, flatten, time_distributed
from tfraw.ops.losses import (
    accuracy,
    binary_cross_entropy,
    categorical_cross_entropy,
    correct,
    l1_penalty,
    l2_penalty,
    mean_squared_error,
    sparse_cross_entropy,
)
from tfraw.ops.normalization import batch_norm, group_norm, layer_norm, normalize, rms_norm
from tfraw.ops.pooling import average_pool, global_average_pool, max_pool
from tfraw.ops.randomness import Key, dropout, noise, normal
from tfraw.ops.recurrent import gru, gru_cell, lstm, lstm_cell, rnn
from tfraw.ops.warping import augment, warp

__all__ = [
    "Key",
    "accuracy",
    "antirectifier",
    "attention",
    "augment",
    "average_pool",
    "batch_norm",
    "binary_cross_entropy",
    "categorical_cross_entropy",
    "conv2d",
    "conv2d_transpose",
    "correct",
    "dense",
    "dropout",
    "embedding",
    "flatten",
    "gelu",
    "global_average_pool",
    "group_norm",
    "gru",
    "gru_cell",
    "l1_penalty",
    "l2_penalty",
    "layer_norm",
    "leaky_relu",
    "lstm",
    "lstm_cell",
    "max_pool",
    "mean_squared_error",
    "noise",
    "normal",
    "normalize",
    "relu",
    "rms_norm",
    "rnn",
    "rotary",
    "sigmoid",
    "silu",
    "softmax",
    "sparse_cross_entropy",
    "tanh",
    "time_distributed",
    "warp",
]
