"""Write RUN/report.html: curves, mistakes, filters, feature maps and the health of each layer.

tfraw report runs/cnn-1
"""

from typing import Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser

ARGUMENTS = "RUN"


def define(flags: Parser) -> None:
    flags.add_own_model()


def run(arguments: list[str], options: dict[str, Any], as_json: bool) -> None:
    terminal.import_tensorflow(for_run=arguments[0])
    from tfraw.study.reports.report import report

    path = report(arguments[0], options.get("model"))
    if as_json:
        terminal.say_json({"report": path})
    else:
        terminal.say(f"wrote {path}")
