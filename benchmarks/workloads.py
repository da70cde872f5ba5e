"""The work that every framework is timed on: a network, its optimizer, and its batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks.layers import Layer, layers_of
from tfraw.config.overrides import fastest_mode, resolve
from tfraw.config.settings import Settings
from tfraw.data.dataset import Dataset, Preprocessing, Split
from tfraw.data.loading import load, load_dataset
from tfraw.tasks import Classify, NextToken

BATCHES = 20  # distinct batches that a peer cycles through, already scaled and in memory
BLOCKS, WIDTH, HEADS, WINDOW = 3, 128, 4, 64  # of `gpt`

TRAINING: dict[str, dict[str, Any]] = {
    **{
        name: {"model": name}
        for name in (
            *("logistic", "mlp", "cnn"),
            *("simple_cnn", "larger_cnn", "antirectifier", "wide_relu"),
            *("six_conv", "six_dense", "six_dropout", "six_deep"),
            *("lstm", "text_lstm", "char_lstm", "gpt", "fast"),
        )
    },
    "gpt with AdamW": {"model": "gpt", "optimizer": "adamw"},
    "cnn, bfloat16": {"model": "cnn", "precision": "bfloat16"},
    "cnn, batch 8": {"model": "cnn", "batch_size": 8},
    "cnn, batch 512": {"model": "cnn", "batch_size": 512},
    "cnn, 32x32x3": {"model": "cnn", "dataset": "colour"},
    "stack with batch_norm": {
        "layers": "conv16x3:same,batch_norm,relu,pool2,conv32x3,batch_norm,relu,pool2"
    },
    "stack with a stride": {
        "layers": "conv24x7:stride=2,tanh,conv48x3,relu,global_pool,dense64,relu"
    },
    "stack of dense layers": {"layers": "dense300,tanh,dropout0.3,dense100,sigmoid,dense100,relu"},
}
# The number of images in a call.
INFERENCE = {"cnn, predict 10,000": 10_000, "cnn, predict one": 1}


@dataclass(frozen=True)
class Workload:
    settings: Settings
    dataset: Dataset
    layers: list[Layer]

    @property
    def is_bfloat16(self) -> bool:
        return self.settings.precision == "bfloat16"

    @property
    def is_gpt(self) -> bool:
        return self.settings.model == "gpt"

    @property
    def outputs(self) -> int:
        return self.dataset.preprocessing.task.output_shape[-1]

    @property
    def parameters(self) -> int:
        if self.is_gpt:
            tokens = len(self.dataset.preprocessing.vocabulary)
            return BLOCKS * (12 * WIDTH**2 + 2 * WIDTH) + WIDTH + 2 * tokens * WIDTH
        return sum(layer.parameters for layer in self.layers)

    def examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Shuffled training examples, ready for a peer's first layer."""
        split = self.dataset.train
        split = split.take(np.random.default_rng(0).integers(len(split) - 1, size=count))
        is_text = self.dataset.preprocessing.is_text
        return (split.inputs if is_text else split.inputs / np.float32(255)), split.targets

    def batches(self) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets, [BATCHES, batch, ...]."""
        x, y = self.examples(BATCHES * self.settings.batch_size)
        return x.reshape(BATCHES, -1, *x.shape[1:]), y.reshape(BATCHES, -1, *y.shape[1:])

    def flops(self, examples: int | None = None) -> float:
        """Of the products and direct convolutions in a step, or in predicting `examples`."""
        if self.is_gpt:  # all but the embedding, at each position: forward, and twice back
            weights = self.parameters - self.outputs * WIDTH
            return self.settings.batch_size * 6.0 * WINDOW * weights
        products = [2.0 * layer.multiplications for layer in self.layers if layer.multiplications]
        if self.dataset.preprocessing.kind == "words":  # padding needs no arithmetic
            products[0] *= np.mean(self.dataset.train.inputs != 0)
        if examples:
            return examples * sum(products)
        # Forward, and the gradients of the weights and of the input, which an image needs none of.
        unneeded = 0 if self.layers[0].kind in ("embedding", "rows") else products[0]
        return self.settings.batch_size * (3 * sum(products) - unneeded)


def follows_muon(shape: Sequence[int], outputs: int) -> bool:
    """Whether Muon orthogonalizes a variable of this shape, [..., outputs], as tfraw's does.

    In these networks, only the embedding and the last kernel have a side of `outputs`.
    """
    sides = math.prod(shape[:-1]), shape[-1]
    return outputs not in sides and min(sides) >= max(16, max(sides) / 16)


def rotary_tables(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The cosines and sines of the rotary positions, [length, half of a head's features]."""
    half = WIDTH // HEADS // 2
    angles = np.arange(length)[:, None] * 10_000 ** (-np.arange(half) / half)
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def prediction_batches(count: int) -> list[int]:
    """The batch sizes that a peer tries, for this many images."""
    return [100, 250] if count > 1 else [1]


def build(name: str) -> Workload:
    overrides = dict(TRAINING.get(name, {"model": "cnn"}))
    made_up = overrides.pop("dataset", overrides.get("model"))
    if made_up in _MADE_UP:
        overrides["dataset"] = made_up
    # Every framework gets a constant rate, and a nominal length.
    settings = replace(
        resolve(**overrides), schedule="constant", warmup_steps=None, steps=1, learning_rate=1e-4
    )
    settings = replace(settings, mode=fastest_mode(settings))
    return planned(settings, _MADE_UP[made_up]() if made_up in _MADE_UP else load(settings))


def planned(settings: Settings, dataset: Dataset) -> Workload:
    layers = [] if settings.model == "gpt" else layers_of(settings, dataset.preprocessing)
    return Workload(settings, dataset, layers)


def standardised(path: str, seed: int, **options: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """A table's training and test splits, as tfraw's network sees them."""
    dataset = load_dataset(path, inputs="features", seed=seed, **options)
    mean, scale = np.float32(dataset.preprocessing.mean), np.float32(dataset.preprocessing.scale)
    splits = dataset.train, dataset.test
    return [((split.inputs - mean) / scale, split.targets.ravel()) for split in splits]


def _dataset(
    inputs: np.ndarray, targets: np.ndarray, kind: str, classes: int, **encoding: Any
) -> Dataset:
    split = Split(inputs, targets.astype(np.int32))
    names = tuple(map(str, range(classes)))
    task = NextToken(names, window=inputs.shape[1]) if kind == "characters" else Classify(names)
    return Dataset(
        split,
        split,
        split,
        Preprocessing(kind, inputs.shape[1:], task, inputs.dtype.name, **encoding),
    )


def _colour() -> Dataset:
    random = np.random.default_rng(0)
    images = random.integers(256, size=[5000, 32, 32, 3], dtype=np.uint8)
    return _dataset(images, random.integers(10, size=5000), "pictures", 10, scale=(255.0,))


def _sentences() -> Dataset:
    """As long as film review sentences are: 23 words on average, and at most 60."""
    random = np.random.default_rng(0)
    lengths = np.clip(random.normal(23, 10, size=[8000, 1]), 1, 60)
    ids = np.int32(random.integers(1, 17_000, size=[8000, 60]) * (np.arange(60) < lengths))
    return _dataset(ids, random.integers(2, size=8000), "words", 2, vocabulary=("",) * 17_000)


def _book() -> Dataset:
    ids = np.random.default_rng(0).integers(2, 67, size=[5000, 65], dtype=np.int32)
    return _dataset(ids[:, :-1], ids[:, 1:], "characters", 67, vocabulary=("",) * 67)


_MADE_UP = {"colour": _colour, "text_lstm": _sentences, "char_lstm": _book, "gpt": _book}
