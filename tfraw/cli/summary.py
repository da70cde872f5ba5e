"""A network op by op: output shapes, variables, parameters, FLOPs, memory and receptive field.

tfraw summary --model=cnn
tfraw summary runs/cnn-1
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser

ARGUMENTS = "[RUN]"


def define(flags: Parser) -> None:
    flags.add_groups("Network", "Data")


def run(*arguments: str, **options: Any) -> Any:
    return tfraw.summary(*arguments, **options)


def show(found: Any) -> None:
    from tfraw import tuned
    from tfraw.study.summary import HEADERS

    terminal.say_table(HEADERS, found.cells(), "lll")
    others = f", and {found.other_weights:,} other weights" if found.other_weights else ""
    terminal.say(f"\n{found.parameters:,} trainable parameters{others}.")
    terminal.say("FLOPs and bytes of output are for one example; 'sees' is the receptive field.")
    for name in found.rewrites:
        terminal.say(f"Unless --plain, {name} rewrites the order: {tuned.TRICKS[name].about}.")
