"""Check the tape's gradient of every variable against finite differences, in float64.

  tfraw gradcheck --model=cnn
  tfraw gradcheck --model=my_net.py:MyNet

The exit status is 1 if a gradient is wrong.
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser

ARGUMENTS = "[RUN]"


def define(flags: Parser) -> None:
    flags.add_groups("Network", "Data")
    flags.add_settings(("l1", "l2", "label_smoothing", "seed", "plain"))


def run(*arguments: str, **options: Any) -> Any:
    return tfraw.gradcheck(*arguments, **options)


def show(found: Any) -> None:
    terminal.say(str(found))


def has_failed(found: Any) -> bool:
    return not found.passed
