"""Rebuild the network of a run folder, with its trained weights."""

import warnings
from collections.abc import Mapping
from typing import Any

from tfraw import memory
from tfraw.errors import DamagedError, TfrawError, TfrawWarning
from tfraw.runs.checkpoints import Checkpoints
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Config
from tfraw.training import fine_tuning
from tfraw.training.building import BYTES_TO_LOAD, build_network
from tfraw.training.freezing import variables_of
from tfraw.training.network import Network
from tfraw.training.scoring import Evaluator


def load(folder: RunFolder, config: Config, custom: Mapping[str, Any]) -> tuple[Evaluator, int]:
    """And the step of its weights: the best under `patience`, or else the latest."""
    result = folder.read_result()
    if config.settings.sizes and result:
        size = BYTES_TO_LOAD * result.parameters
        memory.require(size, f"opening {folder.path}", "use a smaller network")
    evaluator = Evaluator(build_network(config.settings, config.preprocessing, custom))
    step = restore(folder, checkpoints_of(folder, evaluator))
    if not result:
        message = f"{folder.path} has not finished; these are the weights of step {step:,}"
        warnings.warn(message, TfrawWarning, stacklevel=3)
    return evaluator, step


def checkpoints_of(folder: RunFolder, evaluator: Evaluator) -> Checkpoints:
    network = evaluator.network
    directory = folder.checkpoints / "best" if network.settings.patience else folder.checkpoints
    return Checkpoints(directory, network.model, evaluator.probe)


def restore(folder: RunFolder, checkpoints: Checkpoints) -> int:
    """A finished run has exactly the weights that its result describes, or does not open."""
    resume = f"`run_dir={folder.path}` `resume`"
    if result := folder.read_result():
        step = result.steps if result.best_step is None else result.best_step
        try:
            checkpoints.restore(step)
            return step
        except DamagedError as error:
            if folder.read_result() == result:  # or else it is being extended
                raise DamagedError(
                    f"{error}, and it held this run's final weights; {resume} rebuilds it"
                ) from None
    if (newest := checkpoints.restore_newest()) is None:
        raise TfrawError(f"{checkpoints.directory} holds no checkpoint; train on, with {resume}")
    return newest


def copy_weights(folder: RunFolder, network: Network) -> None:
    """Start a network from a run's weights, but for its `output` if the classes or task differ."""
    custom = {name: each for name, each in network.custom.items() if name == "model"}
    source = load(folder, folder.read_config(), custom)[0].network
    fresh: list[str] = []
    if fine_tuning.needs_new_output(source.preprocessing, network.preprocessing):
        fresh = variables_of("output", network.variables, "`init_from` must replace the last layer")
        if frozen := [name for name in fresh if name not in network.trainable]:
            raise TfrawError(f"{frozen[0]} starts afresh for these labels; drop it from `freeze`")
    for name, variable in network.variables.items():
        if name not in fresh:
            variable.assign(source.variables[name])
