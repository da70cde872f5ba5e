"""Bring the config.json of an earlier release up to today's format, in memory."""

from typing import Any

FORMAT_VERSION = 2


def upgraded(document: dict[str, Any]) -> dict[str, Any]:
    return _from_format_1(document) if document["format_version"] == 1 else document


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """It had no tasks: a model of characters predicted the next, and any other a class."""
    data = document["preprocessing"]
    targets = {"task": "classify"}
    if data["kind"] == "characters":
        targets = {"task": "next_token", "window": data["shape"][0]}
    return {**document, "task": targets["task"], "targets": targets}
