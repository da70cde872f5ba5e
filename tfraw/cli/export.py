"""Write a run's network for another runtime, and check it there against the model.

tfraw export runs/cnn-1 --format=onnx --output=digits.onnx
"""

from typing import Any

import tfraw
from tfraw import startup
from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.config.settings import TEXT, one_of

ARGUMENTS = "RUN"


def define(flags: Parser) -> None:
    flags.add(
        "format",
        one_of("saved_model", "tflite", "onnx", "npz"),
        "unset, by --output's suffix, or saved_model",
    )
    flags.add("output", TEXT, "a new file, or a new folder for saved_model; unset, inside the run")
    flags.add_custom_code()


def run(folder: str, model: str | None = None, task: str | None = None, **options: Any) -> Any:
    opened = tfraw.open_run(folder, model, task)  # while warnings still show
    with startup.silenced():  # the converters write straight to the terminal
        return tfraw.export(opened, **options)


def show(written: Any) -> None:
    terminal.say(f"wrote {written.output}, and its classes and input in {written.description}")
    terminal.say(
        f"checked against the model: it differs by at most {written.largest_difference:.1e}"
    )
