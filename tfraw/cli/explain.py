"""Work one op through: its equation, a tiny example forward and backward, its source and kernels.

tfraw explain
tfraw explain conv2d
"""

from typing import Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser

ARGUMENTS = "[OP]"


def define(_: Parser) -> None:
    """It has no flags of its own."""


def run(arguments: list[str], options: dict[str, Any], as_json: bool) -> None:
    terminal.import_tensorflow()
    from tfraw.study.explain import explain

    found = explain(*arguments)
    if as_json:
        terminal.say_json(found)
    elif isinstance(found, dict):
        terminal.say_table(("op", "what it does"), found.items(), "ll")
    else:
        terminal.say(str(found))
