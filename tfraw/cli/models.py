"""List the networks, each with its recipe and its --layers text."""

from dataclasses import asdict
from typing import Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.config.recipes import RECIPES
from tfraw.config.settings import Settings, as_flag

ARGUMENTS = ""
_ALWAYS_SHOWN = ("optimizer", "learning_rate", "batch_size")


def define(_: Parser) -> None:
    """It has no flags of its own."""


def run() -> list[dict[str, Any]]:
    defaults = asdict(Settings())
    models: list[dict[str, Any]] = []
    for name, recipe in RECIPES.items():
        settings = {
            key: value
            for key, value in asdict(recipe.settings).items()
            if key not in ("model", "layers") and (value != defaults[key] or key in _ALWAYS_SHOWN)
        }
        models.append(
            {
                "name": name,
                "about": recipe.about,
                "layers": recipe.settings.layers,
                "settings": settings,
            }
        )
    return models


def show(models: list[dict[str, Any]]) -> None:
    for model in models:
        recipe_flags = " ".join(as_flag(key, value) for key, value in model["settings"].items())
        layers = model["layers"]
        terminal.say(f"{model['name']}: {model['about']}")
        terminal.say(f"  --layers={layers}\n  {recipe_flags}" if layers else f"  {recipe_flags}")
