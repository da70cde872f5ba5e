"""Score a run: loss, accuracy, each class's precision and recall, and the confusion matrix.

tfraw evaluate runs/cnn-1
tfraw evaluate runs/cnn-1 --dataset=my_digits/
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.config.settings import READING, SWITCH, TEXT, one_of

ARGUMENTS = "RUN"
_WIDEST_MATRIX = 30  # classes; --json has larger ones
_LONGEST_TABLE = 500


def define(flags: Parser) -> None:
    flags.add("split", one_of("train", "validation", "test"), "the examples to score; unset, test")
    flags.add("as_is", SWITCH, "only resize image files; do not look for a digit in them")
    flags.add("sheet", TEXT, "save some images beside their reconstructions")
    flags.add_custom_code()
    flags.add_settings(("dataset", *READING))


def run(folder: str, **options: Any) -> Any:
    scores = tfraw.evaluate(folder, **options)
    if "sheet" in options:
        terminal.note(f"wrote {options['sheet']}")
    return scores


def show(scores: Any) -> None:
    shown = scores.classes
    if len(shown) > _LONGEST_TABLE:
        present = sorted((each for each in shown if each.examples), key=lambda each: -each.examples)
        shown = present[:_WIDEST_MATRIX]
        terminal.say(f"the commonest of {len(scores.classes):,} classes; --json has them all")
    labels = [terminal.printable(each.label, keep="") for each in shown]
    rows = [
        (label, f"{each.examples:,}", f"{each.precision:.4f}", f"{each.recall:.4f}")
        for label, each in zip(labels, shown, strict=True)
    ]
    if labels:
        terminal.say_table(("class", "examples", "precision", "recall"), rows, "l")
        terminal.say()
    if 0 < len(scores.classes) <= _WIDEST_MATRIX:
        terminal.say("confusion: a row for each true class, a column for each predicted one")
        counts = [(label, *row) for label, row in zip(labels, scores.confusion, strict=True)]
        terminal.say_table(["", *labels], counts, "l")
        terminal.say()
    terminal.say(f"{scores.examples:,} examples, with the weights of step {scores.step}")
    terminal.say(terminal.describe_score(scores.baseline, scores.interval, scores.examples))
    terminal.say_trained_on(scores.trained_on)
    prefix = "" if scores.split == "all" else f"{scores.split} "
    for name, form in (("loss", ".4f"), ("r2", ".4f"), ("rmse", "#.4g"), ("accuracy", ".4f")):
        if (value := getattr(scores, name)) is not None:
            terminal.say(f"{prefix}{name} {value:{form}}")
