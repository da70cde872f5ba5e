"""The networks by name, the settings that each trains with, and how overrides change them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from tfraw.config.parsing import parse
from tfraw.config.settings import OPTIMIZERS, TASKS, Settings, check_names, is_stand_in
from tfraw.config.words import KINDS
from tfraw.errors import TfrawError, unknown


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
_OWN_NETWORK = Settings(epochs=5)

RECIPES: dict[str, Recipe] = {}


def _add(name: str, about: str, base: Settings, reads: str | None = None, **changes: Any) -> None:
    RECIPES[name] = Recipe(about, replace(base, model=name, **changes), reads)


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
    layers="conv32x5,relu,pool2,dropout0.2,dense128,relu",
)
_add(
    "larger_cnn",
    "two convolutions and two hidden dense layers",
    _CNN_TUTORIAL,
    layers="conv30x5,relu,pool2,conv15x3,relu,dropout0.2,dense128,relu,dense50,relu",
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
    layers="conv32x3,relu,conv32x3,relu,pool2,dropout0.25,dense128,relu,dropout0.5",
)
_add(
    "lstm",
    "an LSTM that reads a picture row by row",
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
    Settings(schedule="triangular", optimizer="muon", beta2=0.99, mode="graph"),
    reads="characters",
    hidden=128,
    learning_rate=8e-3,
    weight_decay=0.1,
    warmup_steps=30,
    batch_size=24,
    steps=2000,
    validate_every=250,
)
_add(
    "autoencoder",
    "squeezes a picture into 32 numbers, and draws it again",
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
    layers="dense256,relu,dropout0.2,dense256,relu,dropout0.2",
    learning_rate=3e-3,
    weight_decay=0.1,
    epochs=10,
)
_add(
    "fast",
    "99% while you watch: a small CNN, and one epoch",
    Settings(schedule="triangular", beta1=0.8, beta2=0.95, label_smoothing=0.1),
    layers="conv16x5,relu,pool2,conv32x3,relu,pool2,dense128,relu",
    learning_rate=8e-3,
    epochs=1,
    validation_examples=1000,
)
_add(
    "accurate",
    "the best that four minutes buy: four convolutions with batch normalisation",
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

# The model for each kind of data, where none is named.
SUITED = {
    "pictures": "cnn",
    "features": "table",
    "sequences": "lstm",
    "words": "text_lstm",
    "characters": "gpt",
}
_FEWEST_STEPS = 300
# A rate that suits one optimizer wrecks another, so changing the optimizer changes the default.
_USUAL_RATE = {"sgd": 0.05, "rmsprop": 1e-3, "adam": 1e-3, "adamw": 1e-3, "muon": 3e-3}
_SIZES = ("activation", "hidden", "filters")


def resolve(**overrides: Any) -> Settings:
    """The chosen model's recipe with `overrides` applied. One that cannot apply is an error."""
    check_names(overrides)
    given = {name: value for name, value in overrides.items() if value is not None}
    given.setdefault("model", "stack" if "layers" in given else "cnn")
    recipe = _recipe_of(given["model"])
    settings = replace(recipe, **{**_implied(given, recipe), **given})
    _check_network(given, settings, recipe)
    _check_training(given, settings)
    return replace(settings, mode=settings.mode or _fastest_mode(settings))


def adapted(settings: Settings, given: Collection[str], examples: int, is_digits: bool) -> Settings:
    """A recipe was made for MNIST. On other data, change what was not given and would fail."""
    if settings.dataset == "mnist":
        return settings
    is_own_update = {"optimizer", "learning_rate", *OPTIMIZERS["sgd"]} & set(given)
    is_assignments = (settings.optimizer, settings.learning_rate) == ("sgd", 0.5)
    if is_assignments and not (is_digits or is_own_update):  # that rate needs mostly black inputs
        settings = replace(settings, optimizer="adam", learning_rate=_USUAL_RATE["adam"])
    is_short = (settings.epochs or math.inf) * examples < _FEWEST_STEPS * settings.batch_size
    if is_short and "epochs" not in given:
        every = settings.validate_every or max(_FEWEST_STEPS // 10, examples // settings.batch_size)
        settings = replace(settings, epochs=None, steps=_FEWEST_STEPS, validate_every=every)
    return settings


def inputs_of(settings: Settings) -> tuple[str | None, str | None]:
    """The kind of data that the model needs, if any; and the kind that it suits."""
    recipe = RECIPES.get(settings.model)
    kinds = [word.kind for word in parse(settings.layers)] if settings.layers else []
    if (recipe and recipe.reads) or "embedding" in kinds[:1]:
        return (recipe and recipe.reads) or "words", None
    if (
        settings.filters
        or settings.image_size
        or settings.pixel_range
        or {"conv", "pool"} & {*kinds}
    ):
        return None, "pictures"
    if {"lstm", "rnn", "attention"} & set(kinds):
        return None, "sequences"
    return None, "features" if settings.model == "table" else None


def check_saved(settings: Settings) -> None:
    """Refuse settings that no run could have saved."""
    deciding = ("model", "layers", "dataset", "optimizer", "task")
    usual = resolve(**{name: getattr(settings, name) for name in deciding})
    for name in ("layers", *_SIZES, "mode", "steps", "validate_every"):
        is_needed = name in ("steps", "validate_every") or getattr(usual, name) is not None
        if is_needed == (getattr(settings, name) is None):
            raise TfrawError(f"{settings.model} cannot have `{name}={getattr(settings, name)}`")


def is_own_model(model: str) -> bool:
    """Whether the name stands for a `tf.Module` of the user's, in a file or passed from Python."""
    return ".py:" in model or is_stand_in(model)


def layers_of(settings: Settings) -> str | None:
    """The network as a stack, the hand-written ones included; None for the user's own module."""
    if settings.layers or is_own_model(settings.model):
        return settings.layers
    if settings.model == "gpt":  # much the same, for its sizes
        width = settings.hidden or 0
        mlp = f"residual(layer_norm,time_distributed{4 * width},relu,time_distributed{width})"
        return f"embedding{width},{f'residual(layer_norm,attention4:causal),{mlp},' * 3}layer_norm"
    start = ":init=truncated_normal:bias=0.1"
    stack = [
        f"conv{filters}x5:same{start},{settings.activation},pool2:same"
        for filters in settings.filters or ()
    ]
    if settings.hidden:
        stack.append(f"dense{settings.hidden}{start},{settings.activation}")
    return ",".join([*stack, f"output{start}"])


def _recipe_of(model: str) -> Settings:
    if model in RECIPES:
        return RECIPES[model].settings
    if model == "stack" or is_own_model(str(model)):
        return _OWN_NETWORK
    if str(model).endswith(".py"):
        raise TfrawError(f"`model={model}` names no class; write it as `model={model}:MyNet`")
    raise unknown("model", str(model), RECIPES)


def _implied(given: dict[str, Any], recipe: Settings) -> dict[str, Any]:
    """The parts of the recipe that give way to what was given."""
    implied: dict[str, Any] = {}
    if "steps" in given or "epochs" in given:
        implied.update(steps=None, epochs=None, warmup_steps=None)
    if "layers" in given:
        implied.update(dict.fromkeys(_SIZES))
    if given.get("dataset", "mnist") != "mnist":  # a recipe's warps were chosen for digits
        implied.update(shift=0.0, rotate=0.0, scale=0.0)
    if "patience" in given:
        implied.update(validation_examples=None)
    optimizer = given.get("optimizer", recipe.optimizer)
    if str(optimizer).removesuffix("w") != recipe.optimizer.removesuffix("w"):
        implied.update(learning_rate=_USUAL_RATE.get(optimizer, recipe.learning_rate))
    return implied


def _check_network(given: dict[str, Any], settings: Settings, recipe: Settings) -> None:
    model = settings.model
    if model == "stack" and not settings.layers:
        raise TfrawError("a stack needs its `layers`, such as `layers=dense128,relu`")
    if settings.layers and is_own_model(model):
        raise TfrawError(f"`layers` does not apply to {model}, which defines its own; drop one")
    for name in _SIZES:
        if name in given and (settings.layers or getattr(recipe, name) is None):
            takers = [key for key, other in RECIPES.items() if getattr(other.settings, name)]
            way_out = f"; edit `layers={settings.layers}` instead" if settings.layers else ""
            what = "a stack" if "layers" in given else model
            raise TfrawError(f"`{name}` applies to {' and '.join(takers)}, not to {what}{way_out}")
    if settings.layers:
        parse(settings.layers)
    if model in RECIPES and RECIPES[model].reads and "dataset" not in given:
        example = "reviews.csv" if RECIPES[model].reads == "words" else "book.txt"
        raise TfrawError(f"{model} learns from your own text; name it, as in `dataset={example}`")


def _check_training(given: dict[str, Any], settings: Settings) -> None:
    if settings.optimizer not in OPTIMIZERS and not is_stand_in(settings.optimizer):
        raise unknown("optimizer", settings.optimizer, OPTIMIZERS)
    if settings.task not in (None, *TASKS) and not is_stand_in(settings.task):
        raise unknown("`task`", settings.task or "", TASKS)
    for name in ("label_smoothing", "target_class"):
        if settings.task == "regress" and given.get(name):
            raise TfrawError(f"`{name}` is for classes, and does not apply to `task=regress`")
    for name in given:
        takers = [optimizer for optimizer, own in OPTIMIZERS.items() if name in own]
        if takers and settings.optimizer not in takers:
            raise TfrawError(
                f"`{name}` does not apply to {settings.optimizer}; drop it, or add "
                f"`optimizer={takers[0]}`"
            )
    if "steps" in given and "epochs" in given:
        raise TfrawError("`steps` and `epochs` both set the length of the run; give one")
    if "patience" in given and "validation_examples" in given:
        raise TfrawError(
            "`patience` judges on the whole validation set; drop `validation_examples`"
        )
    if settings.nesterov and not settings.momentum:
        raise TfrawError("`nesterov` does nothing without momentum; add `momentum=0.9`")
    if settings.sample_size and settings.target_class is None:
        raise TfrawError(
            "`sample_size` needs a `target_class`; to use less data, set `max_examples`"
        )
    if settings.is_distributed and settings.mode not in (None, "graph"):
        raise TfrawError(f"`strategy` runs in graph mode only; drop `mode={settings.mode}`")


def _fastest_mode(settings: Settings) -> str:
    layers = layers_of(settings)
    if layers is None or settings.is_distributed or settings.plain:
        return "graph"
    return (
        "xla" if all(KINDS[w.kind].suits_xla for w in parse(layers) if w.kind in KINDS) else "graph"
    )
