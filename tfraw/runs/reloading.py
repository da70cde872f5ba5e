"""A run's own data, read again and split as the run recorded."""

from dataclasses import replace
from typing import Any

from tfraw.config.settings import Settings
from tfraw.data import loading, splitting
from tfraw.data.dataset import Dataset, Request
from tfraw.runs import data_migration
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Config


def load(folder: RunFolder, config: Config, settings: Settings, in_memory: Any = None) -> Dataset:
    """The caller checks the result against the run's fingerprints, so the readers ask nothing."""
    data = config.preprocessing
    if data.kind == "characters":
        return loading.load_characters(settings, data)
    # Only fine-tuning puts training images into MNIST's form.
    request = replace(Request.of_run(data, settings, as_is=not settings.init_from), asks=False)
    if config.first_format in data_migration.DRAWS:
        return data_migration.load(config.first_format, request, in_memory)
    source, places = loading.read(request, in_memory), folder.read_splits()
    if places is None or len(places) != len(source.splits["train"].labels):
        places = splitting.draw(
            source, request
        ).places  # it was killed at once, or the data changed
    return loading.encode(loading.split(source, request, splitting.Drawn(places)), data)


def draw_of(config: Config) -> splitting.Draw:
    """The rule by which this run split data, for data that is given to it again from Python."""
    return data_migration.DRAWS.get(config.first_format, splitting.draw)
