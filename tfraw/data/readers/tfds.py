"""Image and text classification sets from tensorflow-datasets."""

import contextlib
import functools
import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import requests
import tensorflow_datasets as tfds

from tfraw.data import cache, splitting
from tfraw.data.dataset import Examples, Request, Source
from tfraw.data.readers import arrays, emnist, images
from tfraw.errors import TfrawError, unknown


def read(name: str, request: Request) -> Source:
    try:
        builder = tfds.builder(name, data_dir=request.settings.data_dir)
    except tfds.core.registered.DatasetNotFoundError:
        usual = ["mnist", "fashion_mnist", "kmnist", "cifar10", "emnist/letters", "imdb_reviews"]
        known = [*usual, *tfds.list_builders(with_community_datasets=False)]
        raise unknown("data set, file or folder", name, known) from None
    except (ValueError, TypeError, AssertionError) as error:
        raise TfrawError(
            f"tensorflow-datasets cannot open {name}", str(error).splitlines()[0]
        ) from None
    input_key, label_key = _keys(builder, name)
    if not builder.is_prepared():
        _prepare(builder, name)

    names = np.array(builder.info.features[label_key].names)
    available = {
        ours: theirs for theirs in builder.info.splits if (ours := splitting.split_named(theirs))
    }
    available.setdefault("train", next(iter(available.values()), next(iter(builder.info.splits))))
    splits, shape = {}, request.like.shape if request.like else None
    for ours, theirs in sorted(available.items(), key=lambda pair: pair[0] != "train"):
        if ours != "train" and theirs == available["train"]:
            continue
        stream = builder.as_dataset(split=theirs)
        undecoded = builder.as_dataset(
            split=theirs, decoders={input_key: tfds.decode.SkipDecoding()}
        )
        labels = np.concatenate(list(undecoded.map(lambda example: example[label_key]).batch(4096)))
        keep = splitting.kept(names[labels], request.settings)
        if not (keep := keep & (labels >= 0)).any():  # a competition withholds its test labels
            continue
        stream = stream.map(lambda example: example[input_key])
        if isinstance(builder.info.features[input_key], tfds.features.Image):
            sample = [x.shape for x in stream.take(min(200, int(keep.sum())))]
            shape = shape or images.common_shape(sample, request.settings.image_size)
            inputs = cache.decoded(
                f"{builder.data_dir} {theirs} {shape}",
                functools.partial(_version, builder, keep),
                (int(keep.sum()), *shape),
                np.uint8,
                functools.partial(_drain, stream, keep, shape),
            )
        else:
            inputs = np.concatenate(list(_drain(stream, keep, None)))
        splits[ours] = Examples(inputs, names[labels[keep]])
    source = arrays.as_source(splits, request)
    if builder.name == "emnist":
        return emnist.upright(source, builder.builder_config.name)
    present = {label for split in splits.values() for label in split.labels.tolist()}
    classes = dict.fromkeys(label for label in names.tolist() if label in present)
    return replace(source, classes=tuple(classes))


def _keys(builder: Any, name: str) -> tuple[str, str]:
    features = builder.info.features
    inputs, labels = (
        [key for key in features if isinstance(features[key], kinds)]
        for kinds in ((tfds.features.Image, tfds.features.Text), tfds.features.ClassLabel)
    )
    match builder.info.supervised_keys:
        case (str(input_key), str(label_key)) if input_key in inputs and label_key in labels:
            return input_key, label_key
    if len(inputs) == len(labels) == 1:
        return inputs[0], labels[0]
    raise TfrawError(
        f"{name} is not an image or text classification set: its features are {', '.join(features)}"
    )


def _prepare(builder: Any, name: str) -> None:
    manual = Path(builder.data_dir_root) / "downloads" / "manual"
    missing = {
        url: info.filename
        for url, info in (builder.url_infos or {}).items()
        if not (manual / str(info.filename)).exists()
    }
    by_hand = "".join(f"\n  {file}  from  {url}" for url, file in list(missing.items())[:10])
    by_hand += builder.MANUAL_DOWNLOAD_INSTRUCTIONS or ""
    by_hand = by_hand and f"To fetch it by hand, put these files in {manual}:{by_hand}"
    # The library itself would retry for minutes.
    if (url := next(iter(missing), "")).startswith("http") and not _is_reachable(url):
        raise TfrawError(f"cannot download {name}: its server cannot be reached. {by_hand}")
    config = tfds.download.DownloadConfig(manual_dir=manual, try_download_gcs=False)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # its announcements are progress, not results
            builder.download_and_prepare(download_config=config)
    except Exception as error:  # each data set's own code runs here, and may raise anything
        raise TfrawError(
            f"cannot prepare {name}: {str(error).strip()[:300]}\n{by_hand}".strip()
        ) from error


def _is_reachable(url: str) -> bool:
    try:
        with requests.get(url, stream=True, timeout=4) as response:
            return bool(response.ok)
    except requests.RequestException:
        return False


def _version(builder: Any, keep: np.ndarray) -> Any:
    return cache.stamp(sorted(Path(builder.data_dir).iterdir())), zlib.crc32(keep.tobytes())


def _drain(stream: Any, keep: np.ndarray, shape: tuple[int, ...] | None) -> Iterator[np.ndarray]:
    """Images that all have one shape, and texts, come in batches; the others one by one."""
    size = 256 if stream.element_spec.shape.is_fully_defined() else 1
    for number, batch in enumerate(stream.batch(size).prefetch(2).as_numpy_iterator()):
        if len(batch := batch[keep[number * size : (number + 1) * size]]):
            yield images.resized(batch, shape) if shape else batch
