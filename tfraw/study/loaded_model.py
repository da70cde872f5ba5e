"""What a study tool looks at: a trained run, or a fresh network described as for `train`."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tfraw.config import recipes
from tfraw.config.settings import check_names
from tfraw.data.dataset import PADDING, UNKNOWN, Dataset, Preprocessing, Split
from tfraw.errors import TfrawError, TfrawWarning
from tfraw.inference.run import RunLike, open_run
from tfraw.training.network import Network
from tfraw.training.setup import dataset_of, in_steps, separate

_HOW_IT_RUNS = ("model", "mode", "plain", "precision", "batch_size")  # all that a run may change


@dataclass(frozen=True)
class Subject:
    network: Network
    load_dataset: Callable[[], Dataset]
    own_model: Any = None
    own_optimizer: Any = None

    def examples(self, count: int) -> Split:
        """Training examples, or random ones where the data is not to be had."""
        try:
            return self.load_dataset().train.sample(count)
        except TfrawError:
            return self.network.preprocessing.made_up(count)

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        """Put every variable back afterwards, whatever was done to it."""
        before = [(variable, variable.numpy()) for variable in self.network.variables.values()]
        try:
            yield
        finally:
            for variable, value in before:
                variable.assign(value)


def open_subject(run: RunLike | None, overrides: dict[str, Any]) -> Subject:
    check_names(overrides)
    given, objects = separate(overrides)
    if run is not None:
        if fixed := [name for name in given if name not in _HOW_IT_RUNS]:
            raise TfrawError(f"a run has its own `{fixed[0]}`; drop it, or leave out the run")
        opened = open_run(run, objects.get("model", given.pop("model", None)))
        if given.get("plain"):
            given.setdefault("mode", "graph")
        return Subject(opened.network.with_settings(**given), opened.dataset, objects.get("model"))

    recipe = recipes.RECIPES.get(given.get("model", ""))
    if recipe and recipe.reads and "dataset" not in given:
        dataset, given["dataset"] = _made_up_text(recipe.reads), "made-up text"
        size, length = len(dataset.preprocessing.vocabulary), dataset.preprocessing.shape[0]
        warnings.warn(
            f"with no `dataset`, this is for texts of {length} tokens out of {size:,}",
            TfrawWarning,
            stacklevel=3,
        )
        objects["dataset"] = dataset
    settings = recipes.resolve(**given)
    dataset = dataset_of(settings, objects.get("dataset"))
    network = Network(
        in_steps(settings, len(dataset.train)), dataset.preprocessing, objects.get("model")
    )
    return Subject(network, lambda: dataset, objects.get("model"), objects.get("optimizer"))


def traced(function: Callable[..., Any], **options: Any) -> Any:
    """`tf.function` as training uses it: AutoGraph is only for a user's own model."""
    return tf.function(function, autograph=False, **options)


def _made_up_text(kind: str) -> Dataset:
    vocabulary = (PADDING, UNKNOWN, *map(str, range(10_000 if kind == "words" else 65)))
    data = Preprocessing(kind, (32,), ("0", "1"), "int32", vocabulary=vocabulary)
    data = replace(data, shape=(64,), classes=vocabulary) if data.every_step else data
    split = data.made_up(1000)
    return Dataset(split, split, split, data)
