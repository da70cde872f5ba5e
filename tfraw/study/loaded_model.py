"""What a study tool looks at: a trained run, or a fresh network described as for `train`."""

import contextlib
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tfraw.config import recipes
from tfraw.config.overrides import resolve
from tfraw.data.dataset import PADDING, UNKNOWN, Dataset, Preprocessing, Split
from tfraw.errors import TfrawError, TfrawWarning
from tfraw.inference.run import Run, open_run
from tfraw.tasks import Classify, NextToken
from tfraw.training.building import build_network
from tfraw.training.experiments import restoring
from tfraw.training.network import Network
from tfraw.training.setup import new_run, separate

# All that a tool may change about a run.
_HOW_IT_RUNS = ("model", "task", "step", "mode", "plain", "precision", "batch_size")


@dataclass(frozen=True)
class LoadedModel:
    network: Network
    load_dataset: Callable[[], Dataset]

    def examples(self, count: int) -> Split:
        """Training examples, or random ones where the data is not to be had."""
        try:
            return self.load_dataset().train.sample(count)
        except TfrawError:
            return self.network.preprocessing.dummy_split(count)

    def unchanged(self) -> contextlib.AbstractContextManager[None]:
        return restoring(self.network.variables.values())


def load_model(run: object, overrides: dict[str, Any]) -> LoadedModel:
    given, objects = separate(overrides)
    if not isinstance(run, Run | str | os.PathLike | None):
        raise TfrawError(
            f"the first argument is of type {type(run).__name__}; expected a run or its folder, "
            "or a function before its inputs"
        )
    if run is not None:
        if fixed := [name for name in given if name not in _HOW_IT_RUNS]:
            raise TfrawError(f"a run has its own `{fixed[0]}`; drop it, or leave out the run")
        custom = (objects.get(name, given.pop(name, None)) for name in ("model", "task"))
        opened = open_run(run, *custom)
        if given.get("plain"):
            given.setdefault("mode", "graph")
        network = opened.network
        if "step" in given:
            if not network.settings.step:
                raise TfrawError("this run was trained by the built-in step; drop `step`")
            network = replace(network, custom={**network.custom, "step": objects["step"]})
        return LoadedModel(network.with_settings(**given), opened.dataset)

    reads, _ = recipes.inputs_of(resolve(**given))
    if reads and "dataset" not in given:
        dataset, given["dataset"] = _dummy_text(reads), "dummy text"
        size, length = len(dataset.preprocessing.vocabulary), dataset.preprocessing.shape[0]
        warnings.warn(
            f"with no `dataset`, this is for texts of {length} tokens out of {size:,}",
            TfrawWarning,
            stacklevel=3,
        )
        objects["dataset"] = dataset
    setup = new_run(given, objects)
    network = build_network(setup.settings, setup.dataset.preprocessing, objects)
    return LoadedModel(network, lambda: setup.dataset)


def traced(function: Callable[..., Any], **options: Any) -> Any:
    """`tf.function` as training uses it: AutoGraph is only for a custom model."""
    return tf.function(function, autograph=False, **options)


def _dummy_text(kind: str) -> Dataset:
    vocabulary = (PADDING, UNKNOWN, *map(str, range(10_000 if kind == "words" else 65)))
    length = 32 if kind == "words" else 64
    task = Classify(("0", "1")) if kind == "words" else NextToken(vocabulary, window=length)
    data = Preprocessing(kind, (length,), task, "int32", vocabulary=vocabulary)
    split = data.dummy_split(1000)
    return Dataset(split, split, split, data)
