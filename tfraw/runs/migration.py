"""Bring the config.json of an earlier release up to today's format, in memory.

`data_migration` does the same for the data of such a run.
"""

from typing import Any

FORMAT_VERSION = 3


def upgraded(document: dict[str, Any]) -> dict[str, Any]:
    for migrate in (_from_format_1, _from_format_2)[document["format_version"] - 1 :]:
        document = migrate(document)
    return document


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """It had no tasks, saved neither its pixels' range nor its table's form, and split copies."""
    data = document["preprocessing"]
    targets = {"task": "classify"}
    if data["kind"] == "characters":
        targets = {"task": "next_token", "window": data["shape"][0]}
    unsaved = dict.fromkeys(("table", "pixel_range", "planes"))
    return {
        **dict.fromkeys(("inputs", "encoding", "pixel_range", "ignore_columns", "keep_columns")),
        **dict.fromkeys(("init_from", "freeze")),
        **document,
        "task": targets["task"],
        "targets": targets,
        "preprocessing": {
            **data,
            **unsaved,
            "features": [],
            "pixel_source": "bytes",
            "rules": 1,
        },
    }


def _from_format_2(document: dict[str, Any]) -> dict[str, Any]:
    """Its Muon went by shape alone, and the slots of a run that resumes must keep their meaning."""
    data = document["preprocessing"]
    first_format = data["rules"]  # a run that format 2 resumed may have begun in format 1
    is_gpt = document["model"] == "gpt" and not document["layers"]
    return {
        **document,
        **dict.fromkeys(("decimal_mark", "step", "blocks", "heads", "byte_pairs")),
        **dict.fromkeys(("pulled_from", "sizes")),
        **({"blocks": 3, "heads": 4} if is_gpt else {}),
        "first_format": first_format,
        "orthogonalize_all": document["optimizer"] == "muon",
        "preprocessing": {
            **data,
            "offset": [0.0],
            "tokenizer": None,
            "resizing": None,
            "black": data["mean"][0],
            "background": "white" if first_format == 1 else None,
        },
    }
