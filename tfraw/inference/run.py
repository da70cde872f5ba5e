"""Open a run folder: its settings, its preprocessing and its trained network."""

import functools
import os
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfraw.data.dataset import Dataset, Preprocessing
from tfraw.data.loading import load
from tfraw.errors import TfrawError
from tfraw.recipes import is_own_model
from tfraw.settings import Settings, is_stand_in
from tfraw.training.checkpoints import Checkpoints
from tfraw.training.evaluation import Evaluator
from tfraw.training.folder import RunFolder
from tfraw.training.network import Network
from tfraw.training.records import Config


@dataclass(frozen=True)
class Run:
    """A trained network, with the weights of `step`: the best under `patience`, else the latest."""

    folder: RunFolder
    config: Config
    network: Network
    step: int

    @property
    def model(self) -> tf.Module:
        return self.network.model

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def preprocessing(self) -> Preprocessing:
        return self.config.preprocessing

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.network)

    def dataset(self) -> Dataset:
        """The run's own data, read again and split as it was."""
        if is_stand_in(self.settings.dataset):
            raise TfrawError(
                "this run's data was passed from Python, so it cannot be read again; "
                "give a `dataset`"
            )
        dataset = load(self.settings, like=self.preprocessing)
        for name, split in dataset.splits.items():
            if split.fingerprint() != self.config.fingerprints[name]:
                raise TfrawError(
                    f"{self.settings.dataset} has changed since this run was trained, so its "
                    "splits cannot be made again; to use it as new data, give "
                    f"`dataset={self.settings.dataset}`"
                )
        return dataset


RunLike = Run | str | os.PathLike[str]


def open_run(run: RunLike, model: Any = None) -> Run:
    """Rebuild a run's network and load its weights. No training data is needed.

    A run of your own model needs `model` again: its class, or `my_net.py:MyNet`. Nothing that the
    folder itself names is ever executed.
    """
    if isinstance(run, Run):
        return run
    folder = RunFolder(run)
    config = folder.read_config()
    settings = config.settings
    if model is not None and not is_own_model(settings.model):
        raise TfrawError(
            f"`model` is only for a run of your own module, and this one trained {settings.model}; "
            "drop it"
        )
    network = Network(settings, config.preprocessing, model)
    directory = folder.checkpoints / "best" if settings.patience else folder.checkpoints
    step = Checkpoints(directory, network.model).restore_newest()
    if step is None:
        raise TfrawError(
            f"{directory} holds no checkpoint; "
            f"train the run on, with `run_dir={folder.path}` `resume`"
        )
    return Run(folder, config, network, step)
