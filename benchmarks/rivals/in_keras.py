"""Keras: its own MNIST example, and tfraw's `table` recipe."""

import math
import time

import keras
import numpy as np
from keras import layers

import tfraw
from benchmarks.layers import read
from benchmarks.workloads import standardised


def mnist_example(seed: int) -> tuple[float, float]:
    """The network and training of keras.io's "Simple MNIST convnet", to 99% on validation."""
    keras.utils.set_random_seed(seed)
    splits = tfraw.load_dataset("mnist").splits.values()
    train, validation, test = ((each.inputs / np.float32(255), each.targets) for each in splits)
    model = keras.Sequential([keras.Input((28, 28, 1))])
    for filters in (32, 64):
        model.add(layers.Conv2D(filters, 3, activation="relu"))
        model.add(layers.MaxPooling2D())
    for layer in (layers.Flatten(), layers.Dropout(0.5), layers.Dense(10, activation="softmax")):
        model.add(layer)
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    seconds = 0.0
    for _ in range(15):
        start = time.perf_counter()
        model.fit(*train, batch_size=128, verbose=0)
        seconds += time.perf_counter() - start
        if model.evaluate(*validation, batch_size=250, verbose=0)[1] >= 0.99:
            break
    return seconds, model.evaluate(*test, batch_size=250, verbose=0)[1]


def table(seed: int, path: str, steps_per_execution: str = "1") -> tuple[float, float]:
    keras.utils.set_random_seed(seed)
    (x, y), test = standardised(path, seed)
    recipe = tfraw.RECIPES["table"].settings
    model = keras.Sequential([keras.Input(x.shape[1:])])
    for kind, given in map(read, recipe.layers.split(",")):
        if kind == "dense":
            model.add(layers.Dense(given["units"], activation="relu"))
        elif kind == "dropout":
            model.add(layers.Dropout(given["rate"]))
    model.add(layers.Dense(int(y.max()) + 1))
    steps = recipe.epochs * math.ceil(len(x) / recipe.batch_size)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 4, warmup_target=recipe.learning_rate, warmup_steps=steps // 4
    )
    model.compile(
        keras.optimizers.AdamW(rate, recipe.weight_decay),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=int(steps_per_execution),
    )
    start = time.perf_counter()
    model.fit(x, y, recipe.batch_size, int(recipe.epochs), verbose=0)
    return time.perf_counter() - start, np.mean(np.argmax(model(test[0]), 1) == test[1])
