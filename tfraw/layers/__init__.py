"""Thin `tf.Module`s: each makes a few variables in its constructor, and calls one op with them.

A layer's `__call__` names only what it needs: `x`, and any of `training`, `key` and `lengths`.
"""

from tfraw.layers import initializers
from tfraw.layers.batch_norm import BatchNorm
from tfraw.layers.layer import call, named_variables
from tfraw.layers.linear import Conv2D, Dense, Embedding
from tfraw.layers.recurrent import LSTM, RNN
from tfraw.layers.stateless import Dropout, Lambda, TimeDistributed

__all__ = [
    "LSTM",
    "RNN",
    "BatchNorm",
    "Conv2D",
    "Dense",
    "Dropout",
    "Embedding",
    "Lambda",
    "TimeDistributed",
    "call",
    "initializers",
    "named_variables",
]
