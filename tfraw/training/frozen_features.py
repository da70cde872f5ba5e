"""When only a ResNet's last layer learns, each image's features need computing only once."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfraw.data import rows
from tfraw.data.dataset import Dataset, Preprocessing, Split
from tfraw.models import ResNet
from tfraw.training.network import Network
from tfraw.training.scoring import Evaluator


def head_of(network: Network) -> Network | None:
    """The last layer as a network of features, if no step could change them."""
    model, settings = network.model, network.settings
    learns_more = set(network.trainable) - {"output_kernel", "output_bias"}
    if not isinstance(model, ResNet) or learns_more or settings.is_augmented or settings.plain:
        return None
    data = Preprocessing("features", (model.output_kernel.shape[0],), network.task, "float32")
    return replace(network, forward=lambda x, **_: model.head(x), preprocessing=data)


def features_of(dataset: Dataset, network: Network, between_batches: Callable[[], None]) -> Dataset:
    """The data set with features in place of its images. `between_batches` may raise."""
    body = Evaluator(replace(network, forward=lambda x, **_: network.model.features(x)))

    def encoded(split: Split) -> Split:
        parts = []
        for images in rows.chunks(split.inputs):
            between_batches()
            parts.append(body.logits(images))
        return Split(np.concatenate(parts), split.targets)

    train, validation, test = map(encoded, dataset.splits.values())
    return replace(dataset, train=train, validation=validation, test=test)
