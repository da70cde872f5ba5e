"""The networks by name, and the settings that each trains with."""

import re
from dataclasses import dataclass, replace
from typing import Any

from tfraw.config.settings import Settings


@dataclass(frozen=True)
class Recipe:
    """A network with its default settings. `reads` is the kind of text that a text model needs."""

    about: str
    settings: Settings
    reads: str | None = None


_ASSIGNMENT = Settings(
    optimizer="sgd",
    learning_rate=0.5,
    batch_size=50,
    steps=4000,
    validate_every=250,
    validation_examples=1000,
)
_CNN_TUTORIAL = Settings(batch_size=200, epochs=10)
_DENSE_TUTORIAL = Settings(optimizer="rmsprop", batch_size=128, epochs=10)
_SIX = Settings(target_class="6", optimizer="sgd", learning_rate=0.01, batch_size=64, epochs=2)
_ONE_CYCLE = Settings(schedule="one_cycle")
CUSTOM_NETWORK = Settings(epochs=5)

RECIPES: dict[str, Recipe] = {}


def _add(name: str, about: str, base: Settings, reads: str | None = None, **changes: Any) -> None:
    RECIPES[name] = Recipe(about, replace(base, model=name, **changes), reads)


# A stack here pools before its ReLU: max(relu(a), relu(b)) = relu(max(a, b)), on a quarter of the
# values.
_add("logistic", "softmax regression: one dense layer", _ASSIGNMENT)
_add("mlp", "one hidden dense layer", _ASSIGNMENT, hidden=500, activation="relu")
_add(
    "cnn",
    "two convolutions with pooling, then a hidden dense layer",
    _ASSIGNMENT,
    filters=(32, 64),
    hidden=1024,
    activation="relu",
    optimizer="adam",
    learning_rate=1e-4,
    steps=10_000,
    validation_examples=500,
)
_add(
    "simple_cnn",
    "one convolution, with dropout",
    _CNN_TUTORIAL,
    layers="conv32x5,pool2,relu,dropout0.2,dense128,relu",
)
_add(
    "larger_cnn",
    "two convolutions and two hidden dense layers",
    _CNN_TUTORIAL,
    layers="conv30x5,pool2,relu,conv15x3,relu,dropout0.2,dense128,relu,dense50,relu",
)
_add(
    "antirectifier",
    "an activation that keeps the negative half",
    _DENSE_TUTORIAL,
    layers="dense256,antirectifier,dropout0.1,dense256,antirectifier,dropout0.1",
)
_add(
    "wide_relu",
    "the antirectifier's rival: ReLU, twice as wide",
    _DENSE_TUTORIAL,
    layers="dense512,relu,dropout0.1,dense512,relu,dropout0.1",
)
_add("six_conv", "six or not six: one convolution", _SIX, layers="conv32x3,relu")
_add("six_dense", "six_conv with a hidden dense layer", _SIX, layers="conv32x3,relu,dense128,relu")
_add("six_dropout", "six_dense with dropout", _SIX, layers="conv32x3,relu,dense128,relu,dropout0.5")
_add(
    "six_deep",
    "six_dropout with a second convolution and pooling",
    _SIX,
    layers="conv32x3,relu,conv32x3,pool2,relu,dropout0.25,dense128,relu,dropout0.5",
)
_add(
    "lstm",
    "an LSTM that reads an image row by row",
    _ONE_CYCLE,
    layers="lstm128",
    learning_rate=8e-3,
    batch_size=64,
    epochs=6,
    clip_norm=1.0,
)
_add(
    "text_lstm",
    "classifies texts, word by word",
    _ONE_CYCLE,
    reads="words",
    layers="embedding64,dropout0.5,lstm64,dropout0.5",
    learning_rate=5e-3,
    batch_size=64,
    epochs=3,
    clip_norm=1.0,
)
_add(
    "char_lstm",
    "predicts the next character of a text",
    _ONE_CYCLE,
    reads="characters",
    layers="embedding64,lstm256,dropout0.1",
    optimizer="adamw",
    weight_decay=0.3,
    beta2=0.99,
    learning_rate=1e-2,
    warmup_steps=100,
    batch_size=32,
    steps=3000,
    validate_every=500,
    clip_norm=1.0,
)
_add(
    "gpt",
    "a small transformer that predicts the next character",
    Settings(schedule="triangular", optimizer="muon", beta2=0.99),
    reads="characters",
    hidden=128,
    blocks=3,
    heads=4,
    learning_rate=8e-3,
    weight_decay=0.1,
    warmup_steps=30,
    batch_size=24,
    steps=2000,
    validate_every=250,
    validation_examples=100,
)
_add(
    "autoencoder",
    "squeezes an image into 32 numbers, and draws it again",
    Settings(task="reconstruct", schedule="one_cycle"),
    layers="dense512,relu,dense128,relu,dense32,dense128,relu,dense512,relu",
    learning_rate=3e-3,
    epochs=25,
    validate_every=1000,
)
_add(
    "table",
    "a small dense network for rows of features",
    Settings(schedule="one_cycle", optimizer="adamw"),
    layers="dense128,relu,dropout0.1,dense128,relu,dropout0.1",
    learning_rate=5e-3,
    weight_decay=0.1,
    epochs=10,
)
_add(
    "fast",
    "99% while you watch: a small CNN, and less than one epoch",
    Settings(schedule="triangular", optimizer="muon", beta1=0.8, beta2=0.95, label_smoothing=0.1),
    layers="conv16x6:stride=2,relu,conv32x3,pool2,relu,dense128,relu",
    learning_rate=2e-2,
    weight_decay=0.2,
    warmup_steps=20,
    batch_size=192,
    epochs=0.7,
    validation_examples=1000,
)
_add(
    "accurate",
    "the best that a few minutes buy: four convolutions with batch normalisation",
    Settings(schedule="one_cycle", label_smoothing=0.1, shift=2.0, rotate=10.0, scale=0.1),
    layers="conv32x3:same,pool2,batch_norm,relu,"
    "conv64x3:same,batch_norm,relu,conv64x3:same,pool2,batch_norm,relu,"
    "conv96x3:same,batch_norm,relu,dropout0.2,dense256,batch_norm,relu,dropout0.3",
    optimizer="muon",
    learning_rate=1e-2,
    beta2=0.99,
    weight_decay=0.05,
    epochs=6,
    validation_examples=1000,
)

# How each published architecture is fine-tuned. Only `pull` can start one.
_LANGUAGE_MODEL = Settings(
    schedule="triangular",
    optimizer="adamw",
    learning_rate=1e-4,
    clip_norm=1.0,
    warmup_steps=20,
    batch_size=2,
    steps=300,
    validate_every=50,
    validation_examples=20,
    checkpoint_seconds=180.0,  # one is three times the size of the weights
)
PUBLISHED = {
    "gpt2": replace(_LANGUAGE_MODEL, model="gpt2"),
    "llama": replace(_LANGUAGE_MODEL, model="llama"),
    "resnet": Settings(
        model="resnet",
        freeze="stem,stages",
        schedule="cosine",
        optimizer="adamw",
        batch_size=32,
        epochs=10,
    ),
}

# The model for each kind of data, where none is named.
SUITED = {
    "pictures": "cnn",
    "features": "table",
    "sequences": "lstm",
    "words": "text_lstm",
    "characters": "gpt",
}


def inputs_of(settings: Settings) -> tuple[str | None, str | None]:
    """The kind of data that the model needs, if any; and the kind that it suits."""
    recipe = RECIPES.get(settings.model)
    kinds = layer_kinds(settings)
    if (recipe and recipe.reads) or "embedding" in kinds:
        return (recipe and recipe.reads) or "words", None
    has_windows = {"conv", "depthwise", "conv_transpose", "pool"} & kinds
    if settings.filters or settings.image_size or settings.pixel_range or has_windows:
        return None, "pictures"
    if {"lstm", "gru", "rnn", "attention"} & kinds:
        return None, "sequences"
    return None, "features" if settings.model == "table" else None


def layer_kinds(settings: Settings) -> set[str]:
    """The names in `layers`, such as conv and relu. Building the stack checks the rest."""
    return set(re.findall(r"[a-z_]+", (settings.layers or "").lower()))
