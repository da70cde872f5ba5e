"""Classify pictures, folders of them, the rows of a table, or texts.

  tfraw predict runs/cnn-1 my_digit.jpg more_digits/ --sheet=seen.png
  tfraw predict runs/cnn-1 test.csv --submission=submission.csv
  tfraw predict runs/text_lstm-1 "a warm and funny film"

For a model of MNIST's digits, a drawing or a photo is first put into MNIST's form.
"""

from typing import Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser, respelt
from tfraw.config.settings import SWITCH, TEXT

ARGUMENTS = "RUN INPUT..."


def define(flags: Parser) -> None:
    flags.add("sheet", TEXT, "save a picture of what the model saw, with its top guesses")
    flags.add("submission", TEXT, "save a CSV of ids and labels, as Kaggle takes")
    flags.add("as_is", SWITCH, "only resize pictures; do not look for a digit in them")
    flags.add_own_model()


def run(arguments: list[str], options: dict[str, Any], as_json: bool) -> int:
    terminal.import_tensorflow(for_run=arguments[0])
    from tfraw.inference.inputs import BLANK
    from tfraw.inference.predict import predict

    predictions = predict(*arguments, **options)
    failures = [each.error for each in predictions if each.error and each.error != BLANK]
    if as_json:
        terminal.say_json(predictions)
    elif "submission" not in options:
        answers = [
            (each.input, each.error or f"{each.label}\t{each.probability:.4f}")
            for each in predictions
            if each.error in (None, BLANK)
        ]
        for name, answer in answers:
            terminal.say(f"{terminal.printable(name, keep='')}\t{answer}")
    for failure in failures:
        terminal.note(f"error: {respelt(failure)}")
    for name in ("sheet", "submission"):
        if name in options and (name == "sheet" or any(each.label for each in predictions)):
            terminal.note(f"wrote {options[name]}")
    return 1 if failures else 0
