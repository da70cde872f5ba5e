"""Thin `tf.Module`s: each makes a few variables in its constructor, and calls one op with them.

All are called alike, as `Layer` says, so they nest in `Sequential` and `Residual`.
"""

from tfraw.layers import initializers
from tfraw.layers.batch_norm import BatchNorm
from tfraw.layers.containers import Residual, Sequential, TimeDistributed
from tfraw.layers.dropout import Dropout, GaussianNoise
from tfraw.layers.layer import Lambda, Layer, named_variables
from tfraw.layers.linear import Conv2D, Conv2DTranspose, Dense, Embedding
from tfraw.layers.normalization import GroupNorm, LayerNorm, RMSNorm
from tfraw.layers.recurrent import GRU, LSTM, RNN
from tfraw.layers.transformer import Attention

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "Attention",
    "BatchNorm",
    "Conv2D",
    "Conv2DTranspose",
    "Dense",
    "Dropout",
    "Embedding",
    "GaussianNoise",
    "GroupNorm",
    "Lambda",
    "Layer",
    "LayerNorm",
    "RMSNorm",
    "Residual",
    "Sequential",
    "TimeDistributed",
    "initializers",
    "named_variables",
]
