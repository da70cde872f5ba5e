"""From a recipe and what the user gave to the settings of a run."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from tfraw.config.parsing import parse
from tfraw.config.recipes import OWN_NETWORK, RECIPES, layers_of
from tfraw.config.settings import OPTIMIZERS, TASKS, Settings, check_names, is_custom, is_stand_in
from tfraw.config.words import KINDS
from tfraw.errors import TfrawError, unknown

_FEWEST_STEPS = 300
_WORTH_COMPILING = 500  # steps, over which XLA wins back the time that it takes to start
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
    """A recipe is for all of MNIST. On other data, or less, change what would fail."""
    if settings.dataset == "mnist" and not (settings.max_examples or settings.sample_size):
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


def for_its_length(settings: Settings, given: Collection[str]) -> Settings:
    """A short run does without XLA, unless its constant rate lets it be extended later."""
    is_short = (settings.steps or 0) < _WORTH_COMPILING and settings.schedule != "constant"
    return replace(settings, mode="graph") if is_short and "mode" not in given else settings


def check_saved(settings: Settings) -> None:
    """Refuse settings that no run could have saved."""
    deciding = ("model", "layers", "dataset", "optimizer", "task")
    usual = resolve(**{name: getattr(settings, name) for name in deciding})
    for name in ("layers", *_SIZES, "mode", "steps", "validate_every"):
        is_needed = name in ("steps", "validate_every") or getattr(usual, name) is not None
        if is_needed == (getattr(settings, name) is None):
            raise TfrawError(f"{settings.model} cannot have `{name}={getattr(settings, name)}`")


def _recipe_of(model: str) -> Settings:
    if model in RECIPES:
        return RECIPES[model].settings
    if model == "stack" or is_custom(str(model)):
        return OWN_NETWORK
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
    if settings.layers and is_custom(model):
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
    if settings.task not in (None, *TASKS) and not is_custom(settings.task):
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
