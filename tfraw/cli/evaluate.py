"""Score a run: loss, accuracy, each class's precision and recall, and the confusion matrix.

tfraw evaluate runs/cnn-1
tfraw evaluate runs/cnn-1 --dataset=my_digits/
"""

from typing import Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.config.settings import READING, SWITCH, one_of

ARGUMENTS = "RUN"
_WIDEST_MATRIX = 30  # classes; --json has larger ones


def define(flags: Parser) -> None:
    flags.add("split", one_of("train", "validation", "test"), "the examples to score; unset, test")
    flags.add("as_is", SWITCH, "only resize picture files; do not look for a digit in them")
    flags.add_own_model()
    flags.add_settings(("dataset", *READING))


def run(arguments: list[str], options: dict[str, Any], as_json: bool) -> None:
    terminal.import_tensorflow(for_run=arguments[0])
    from tfraw.inference.evaluate import evaluate

    scores = evaluate(arguments[0], **options)
    if as_json:
        terminal.say_json(scores)
        return
    labels = [terminal.printable(each.label, keep="") for each in scores.classes]
    rows = [
        (label, f"{each.examples:,}", f"{each.precision:.4f}", f"{each.recall:.4f}")
        for label, each in zip(labels, scores.classes, strict=True)
    ]
    terminal.say_table(("class", "examples", "precision", "recall"), rows, "l")
    if len(labels) <= _WIDEST_MATRIX:
        terminal.say("\nconfusion: a row for each true class, a column for each predicted one")
        terminal.say_table(
            ["", *labels],
            [(label, *row) for label, row in zip(labels, scores.confusion, strict=True)],
            "l",
        )
    terminal.say(f"\n{scores.examples:,} examples, with the weights of step {scores.step}")
    prefix = "" if scores.split == "all" else f"{scores.split} "
    terminal.say(f"{prefix}loss {scores.loss:.4f}")
    terminal.say(f"{prefix}accuracy {scores.accuracy:.4f}")
