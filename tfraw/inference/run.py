"""Open a run folder: its settings, its preprocessing and its trained network."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.config.settings import Settings, is_stand_in
from tfraw.data.dataset import Dataset, Preprocessing
from tfraw.errors import TfrawError
from tfraw.inference.frozen import frozen
from tfraw.runs import reloading
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Config
from tfraw.tasks import Task
from tfraw.training import trained
from tfraw.training.network import Network
from tfraw.training.scoring import Evaluator
from tfraw.training.setup import require_custom_code


@dataclass(frozen=True)
class Run:
    """A trained network, with the weights of `step`: the best under `patience`, else the latest."""

    folder: RunFolder
    config: Config
    evaluator: Evaluator
    step: int

    @property
    def network(self) -> Network:
        return self.evaluator.network

    @property
    def model(self) -> tf.Module:
        return self.network.model

    @property
    def task(self) -> Task:
        return self.network.task

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def preprocessing(self) -> Preprocessing:
        return self.config.preprocessing

    def frozen(self) -> Callable[[np.ndarray], np.ndarray]:
        """For a ResNet, a faster `evaluator.logits`, which keeps the weights as they are now."""
        return frozen(self.network)

    def dataset(self) -> Dataset:
        """The run's own data, read again and split as it was."""
        if not self.settings.has_data:
            raise TfrawError(
                "this network was pulled, and has no data of its own; give a `dataset`"
            )
        if is_stand_in(self.settings.dataset):
            raise TfrawError(
                "this run's data was passed from Python, so it cannot be read again; "
                "give a `dataset`"
            )
        dataset = reloading.load(self.folder, self.config, self.settings)
        for name, split in dataset.splits.items():
            if split.fingerprint() != self.config.fingerprints[name]:
                raise TfrawError(
                    f"{self.settings.dataset} has changed since this run was trained, so its "
                    "splits cannot be made again; to use it as new data, give "
                    f"`dataset={self.settings.dataset}`"
                )
        return dataset


RunLike = Run | str | os.PathLike[str]


def open_run(run: RunLike, model: Any = None, task: Any = None) -> Run:
    """Rebuild a run's network and load its weights. No training data is needed.

    A custom `model` or `task` must be given again, as its class or as `FILE.py:CLASS`, unless `run`
    is the result that `train` returned. Nothing that the folder itself names is ever executed.
    """
    if isinstance(run, Run):
        return run
    folder = RunFolder(run)
    config = folder.read_config()
    given = {name: each for name, each in (("model", model), ("task", task)) if each is not None}
    custom = {**(getattr(run, "custom_code", None) or {}), **given}
    require_custom_code(config.settings, custom)
    return Run(folder, config, *trained.load(folder, config, custom))
