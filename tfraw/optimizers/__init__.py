"""Update rules with explicit slot variables, and learning-rate schedules."""

from tfraw.optimizers import schedules
from tfraw.optimizers.optimizer import Optimizer
from tfraw.optimizers.rules import SGD, Adam, AdamW, Muon, RMSprop

__all__ = ["SGD", "Adam", "AdamW", "Muon", "Optimizer", "RMSprop", "schedules"]
