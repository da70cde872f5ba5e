"""Write a run's network for another runtime, and check it there against the model.

tfraw export runs/cnn-1 --format=onnx --output=digits.onnx
"""

from typing import Any

from tfraw import extras, startup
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
    flags.add_own_model()


def run(arguments: list[str], options: dict[str, Any], as_json: bool) -> None:
    extras.require(options.get("format", ""))
    terminal.import_tensorflow(for_run=arguments[0])
    from tfraw.inference.export import export
    from tfraw.inference.run import open_run

    opened = open_run(arguments[0], options.pop("model", None))  # while warnings still show
    with startup.silenced():  # the converters write straight to the terminal
        written = export(opened, **options)
    if as_json:
        terminal.say_json(written)
    else:
        terminal.say(f"wrote {written.output}, and its classes and input in {written.description}")
        terminal.say(
            "checked against the model: probabilities differ by at most "
            f"{written.largest_difference:.1e}"
        )
