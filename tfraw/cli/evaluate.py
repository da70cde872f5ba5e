"""Score a run: loss, accuracy, each class's precision and recall, and the confusion matrix.

tfraw evaluate runs/cnn-1
"""

from typing import Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.settings import one_of

ARGUMENTS = "RUN"
_WIDEST_MATRIX = 30  # classes; --json has the matrix at any size


def define(flags: Parser) -> None:
    flags.add("split", one_of("train", "validation", "test"), "the examples to score; unset, test")
    flags.add_own_model()


def run(arguments: list[str], options: dict[str, Any]) -> None:
    from tfraw.training.folder import RunFolder

    RunFolder(arguments[0]).read_config()  # a wrong folder is reported without the long import
    terminal.import_tensorflow()
    from tfraw.inference.evaluate import evaluate

    as_json = options.pop("json", False)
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
    terminal.say(f"{scores.split} loss {scores.loss:.4f}")
    terminal.say(f"{scores.split} accuracy {scores.accuracy:.4f}")
