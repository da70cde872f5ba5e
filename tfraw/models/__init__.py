"""The networks. `Logistic`, `MLP`, `CNN` and `GPT` are written out; every other is a `Stack`.

A model is built from an input shape, a number of classes, a seed and a type. It is called with a
batch, `training` and a key, and returns logits.
"""

from tfraw.models.cnn import CNN
from tfraw.models.gpt import GPT
from tfraw.models.logistic import Logistic
from tfraw.models.mlp import MLP
from tfraw.models.stack import Stack

__all__ = ["CNN", "GPT", "MLP", "Logistic", "Stack"]
