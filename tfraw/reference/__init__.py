"""Every op again in NumPy, with its backward pass derived by hand. TensorFlow is never imported.

A function here takes what its namesake in `tfraw.ops` takes, and returns `(output, backward)`.
`backward` takes the loss's gradient by the output, `dy`, and returns its gradient by each
differentiable input, by name. Integer and boolean arrays are taken as float64, except for the
indices: `ids`, `labels` and `lengths`.
"""

from tfraw.reference.activations import (
    antirectifier,
    gelu,
    leaky_relu,
    relu,
    sigmoid,
    silu,
    softmax,
    tanh,
)
from tfraw.reference.attention import attention, rotary
from tfraw.reference.linear import dense, embedding, flatten, time_distributed
from tfraw.reference.losses import (
    accuracy,
    binary_cross_entropy,
    categorical_cross_entropy,
    correct,
    l1_penalty,
    l2_penalty,
    mean_squared_error,
    sparse_cross_entropy,
)
from tfraw.reference.normalization import batch_norm, group_norm, layer_norm, normalize, rms_norm
from tfraw.reference.randomness import dropout, noise, normal
from tfraw.reference.recurrent import gru, gru_cell, lstm, lstm_cell, rnn
from tfraw.reference.warping import augment, warp
from tfraw.reference.windows import (
    average_pool,
    conv2d,
    conv2d_transpose,
    global_average_pool,
    max_pool,
)

__all__ = [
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
