"""A run's predictions for images, folders of them, the rows of a table, or texts.

  tfraw predict runs/cnn-1 my_digit.jpg more_digits/ --sheet=seen.png
  tfraw predict runs/cnn-1 test.csv --submission=submission.csv
  tfraw predict runs/text_lstm-1 "a warm and funny film"

For a model of MNIST's digits, a drawing or a photo is first put into MNIST's form.
"""

import os
from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser, with_flags
from tfraw.config.settings import COUNT, SWITCH, TEXT

ARGUMENTS = "RUN INPUT..."


def define(flags: Parser) -> None:
    flags.add("sheet", TEXT, "save an image of what the model saw, with its top guesses")
    flags.add("submission", TEXT, "save a CSV of ids and labels, as Kaggle takes")
    flags.add("as_is", SWITCH, "only resize images; do not look for a digit in them")
    flags.add("top", COUNT, "show this many of the likeliest classes, and not just one")
    flags.add_custom_code()
    flags.add_settings(("label_column", "encoding"))


def run(*arguments: str, **options: Any) -> Any:
    predictions = tfraw.predict(*arguments, **options)
    for failure in _failures(predictions):
        terminal.note(f"error: {with_flags(failure)}")
    for name in ("sheet", "submission"):
        if name in options and os.path.exists(os.path.expanduser(options[name])):
            terminal.note(f"wrote {options[name]}")
    return _Predictions(predictions, is_saved="submission" in options, top=options.get("top", 1))


class _Predictions(list[Any]):
    def __init__(self, predictions: list[Any], is_saved: bool, top: int) -> None:
        super().__init__(predictions)
        self.is_saved, self.top = is_saved, top


def show(predictions: _Predictions) -> None:
    lines = []
    for each in () if predictions.is_saved else predictions:
        guesses = list(each.guesses.items())[: predictions.top]
        cells = [cell for label, chance in guesses for cell in (label, f"{chance:.4f}")]
        if not _failures([each]):
            cells = [each.input, *(cells or [each.error or _short(each.text, each.value)])]
            lines.append("\t".join(terminal.printable(cell, keep="") for cell in cells))
    if lines:
        terminal.say("\n".join(lines))


def _short(text: str, value: Any) -> str:
    is_long = isinstance(value, list) and len(value) > 50
    return f"{len(value):,} values; see --sheet or --json" if is_long else text


def has_failed(predictions: list[Any]) -> bool:
    return bool(_failures(predictions))


def _failures(predictions: list[Any]) -> list[str]:
    return [each.error for each in predictions if each.error not in (None, "blank")]
