"""The networks. Those of the course and three published ones are written out; others are `Stack`s.

A model is called with a batch, `training` and a key, and returns logits.
"""

from tfraw.models.cnn import CNN
from tfraw.models.gpt import GPT
from tfraw.models.gpt2 import GPT2
from tfraw.models.llama import Llama
from tfraw.models.logistic import Logistic
from tfraw.models.mlp import MLP
from tfraw.models.resnet import ResNet
from tfraw.models.stack import Stack

__all__ = ["CNN", "GPT", "GPT2", "MLP", "Llama", "Logistic", "ResNet", "Stack"]
