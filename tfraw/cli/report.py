"""Write RUN/report.html: curves, mistakes, filters, feature maps and the health of each layer.

tfraw report runs/cnn-1
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser

ARGUMENTS = "RUN"


def define(flags: Parser) -> None:
    flags.add_custom_code()


def run(folder: str, **options: Any) -> dict[str, Any]:
    return {"report": tfraw.report(folder, **options)}


def show(written: dict[str, Any]) -> None:
    terminal.say(f"wrote {written['report']}")
