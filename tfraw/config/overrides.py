"""The settings of a new run, in one pass: the recipe, the flags, then what depends on the data."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from tfraw.config.recipes import CUSTOM_NETWORK, PUBLISHED, RECIPES, layer_kinds
from tfraw.config.settings import OPTIMIZERS, PULLED, Settings, check_names, is_custom, is_stand_in
from tfraw.errors import TfrawError, unknown

_FEWEST_STEPS = 300
# A rate that suits one optimizer wrecks another, so changing the optimizer changes the default.
_USUAL_RATE = {"sgd": 0.05, "rmsprop": 1e-3, "adam": 1e-3, "adamw": 1e-3, "muon": 3e-3}
_RATE_OF_TRAINED_LAYERS = 1e-4  # a fresh output layer's rate would undo what they have learnt
_SIZES = ("activation", "hidden", "filters", "blocks", "heads")
OF_THE_BUILT_IN_STEP = {
    *("optimizer", "learning_rate", "schedule", "warmup_steps", "decay", "clip_norm", "freeze"),
    *("l1", "l2", "label_smoothing", *(name for own in OPTIMIZERS.values() for name in own)),
}
# oneDNN is faster than XLA at sliding windows, and recurrent layers compile their own loops.
_SLOWER_IN_XLA = {"conv", "depthwise", "conv_transpose", "pool", "avg_pool", "lstm", "gru", "rnn"}


def resolve(**overrides: Any) -> Settings:
    """The chosen model's recipe with `overrides` applied. One that cannot apply is an error."""
    check_names(overrides)
    given = {name: value for name, value in overrides.items() if value is not None}
    given.setdefault("model", "stack" if "layers" in given else "cnn")
    recipe = _recipe_of(given["model"])
    settings = replace(recipe, **{**_implied(given, recipe), **given})
    _check_network(given, settings, recipe)
    if settings.step:
        _check_step(given, settings)
    _check_training(given, settings)
    return settings


def names_a_network(given: Collection[str]) -> bool:
    """If the flags do not, the data chooses the recipe."""
    return bool({"model", "layers", *_SIZES} & set(given))


def complete(
    settings: Settings, given: Collection[str], examples: int, is_digits: bool, has_classes: bool
) -> Settings:
    """Fill in what depends on the data, which has so many training `examples`.

    A recipe is for all of MNIST. On other data, or less, what it sets and would fail is changed.
    """
    changes: dict[str, Any] = {}
    if not has_classes:
        if settings.label_smoothing and "label_smoothing" in given:
            raise TfrawError("`label_smoothing` is for classes, and these labels are measurements")
        changes.update(label_smoothing=0.0)
    is_mnist = settings.dataset == "mnist"
    is_tuned_by_user = {"optimizer", "learning_rate", *OPTIMIZERS["sgd"]} & set(given)
    needs_black = (settings.optimizer, settings.learning_rate) == ("sgd", 0.5)  # the assignment's
    if needs_black and not (is_mnist or is_digits or is_tuned_by_user):
        changes.update(optimizer="adam", learning_rate=_USUAL_RATE["adam"])

    steps, every = steps_of(settings, examples), math.ceil(examples / settings.batch_size)
    is_all_mnist = is_mnist and not (settings.max_examples or settings.sample_size)
    if steps < _FEWEST_STEPS and not (is_all_mnist or {"steps", "epochs"} & set(given)):
        steps, every = _FEWEST_STEPS, max(_FEWEST_STEPS // 10, examples // settings.batch_size)
        changes.update(epochs=None)
    every = settings.validate_every or every
    if steps <= every and not (settings.patience or "validate_every" in given):
        every = math.ceil(steps / 5)  # or the curves would be one straight line
    if (settings.warmup_steps or 0) >= steps and settings.schedule != "constant":
        if "warmup_steps" in given:
            raise TfrawError(
                f"`warmup_steps={settings.warmup_steps}` leaves none of the {steps:,} steps for "
                "the schedule; lower it"
            )
        changes.update(warmup_steps=None)  # it was the recipe's, for a longer run
    settings = replace(settings, **changes, steps=steps, validate_every=every)
    return replace(settings, mode=settings.mode or fastest_mode(settings))


def for_trained_weights(settings: Settings, given: Collection[str]) -> Settings:
    """A recipe's high rate is for starting from nothing, and would first undo what was learnt."""
    usual = _USUAL_RATE.get(settings.optimizer, math.inf)
    if "learning_rate" in given or settings.learning_rate <= usual:
        return settings
    return replace(settings, learning_rate=usual)


def steps_of(settings: Settings, examples: int) -> int:
    return settings.steps or math.ceil((settings.epochs or 1) * (examples / settings.batch_size))


def fastest_mode(settings: Settings) -> str:
    is_slower = settings.model in ("cnn", *PUBLISHED) and not settings.layers
    is_slower |= bool(_SLOWER_IN_XLA & layer_kinds(settings))
    may_not_compile = settings.plain or settings.is_distributed or is_custom(settings.model)
    return "graph" if is_slower or may_not_compile or settings.is_short else "xla"


def check_saved(settings: Settings) -> None:
    """Refuse settings that no run could have saved."""
    deciding = ("model", "layers", "dataset", "optimizer", "task")
    usual = resolve(**{name: getattr(settings, name) for name in deciding})
    for name in PULLED:
        if (settings.model in PUBLISHED) == ((value := getattr(settings, name)) is None):
            raise TfrawError(f"{settings.model} cannot have `{name}={value}`")
    for name in ("layers", *_SIZES, "mode", "steps", "validate_every"):
        is_needed = name in ("mode", "steps", "validate_every") or getattr(usual, name) is not None
        if is_needed == (getattr(settings, name) is None):
            raise TfrawError(f"{settings.model} cannot have `{name}={getattr(settings, name)}`")


def _recipe_of(model: str) -> Settings:
    if model in RECIPES:
        return RECIPES[model].settings
    if model in PUBLISHED:
        return PUBLISHED[model]
    if model == "stack" or is_custom(str(model)):
        return CUSTOM_NETWORK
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
    if recipe.freeze and given.get("freeze", recipe.freeze) != recipe.freeze:
        implied.update(learning_rate=_RATE_OF_TRAINED_LAYERS)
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
    if settings.layers and (is_custom(model) or model in PUBLISHED):
        raise TfrawError(f"`layers` does not apply to {model}, which defines its own; drop one")
    for name in _SIZES:
        if name in given and (settings.layers or getattr(recipe, name) is None):
            takers = [key for key, other in RECIPES.items() if getattr(other.settings, name)]
            way_out = f"; edit `layers={settings.layers}` instead" if settings.layers else ""
            what = "a stack" if "layers" in given else model
            raise TfrawError(f"`{name}` applies to {' and '.join(takers)}, not to {what}{way_out}")
    if settings.heads and (settings.hidden or 0) % (2 * settings.heads):  # rotary takes pairs
        raise TfrawError(
            f"`hidden={settings.hidden}` does not give each of `heads={settings.heads}` an even "
            f"number of features; make it a multiple of {2 * settings.heads}"
        )
    if model in RECIPES and RECIPES[model].reads and "dataset" not in given:
        example = "reviews.csv" if RECIPES[model].reads == "words" else "book.txt"
        raise TfrawError(f"{model} learns from your own text; name it, as in `dataset={example}`")


def _check_step(given: dict[str, Any], settings: Settings) -> None:
    if not is_custom(settings.model):
        raise TfrawError("a custom `step` needs a custom `model`, which holds its optimizers")
    if settings.is_distributed:
        raise TfrawError("a custom `step` runs on one device; drop `strategy`")
    for name in given:
        if name in OF_THE_BUILT_IN_STEP:
            raise TfrawError(
                f"`{name}` belongs to the built-in step; with a custom one, the model holds its "
                "optimizers and the step computes its losses, so set it there"
            )


def _check_training(given: dict[str, Any], settings: Settings) -> None:
    if settings.optimizer not in OPTIMIZERS and not is_stand_in(settings.optimizer):
        raise unknown("optimizer", settings.optimizer, OPTIMIZERS)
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
