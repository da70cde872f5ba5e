"""Work one op through: its equation, a tiny example forward and backward, its source and kernels.

tfraw explain
tfraw explain conv2d
tfraw explain tape
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser

ARGUMENTS = "[OP]"


def define(_: Parser) -> None:
    """It has no flags of its own."""


def run(*arguments: str, **options: Any) -> Any:
    return tfraw.explain(*arguments, **options)


def show(found: Any) -> None:
    if isinstance(found, dict):
        terminal.say_table(("op", "what it does"), found.items(), "ll")
    else:
        terminal.say(str(found))
