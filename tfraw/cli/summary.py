"""A network op by op: output shapes, variables, parameters, FLOPs, memory and receptive field.

tfraw summary --model=cnn
tfraw summary runs/cnn-1
tfraw summary --function=my_code.py:f --input=x.npy --input=w.npy
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.cli.graph import add_function, call

ARGUMENTS = "[RUN]"


def define(flags: Parser) -> None:
    add_function(flags)
    flags.add_groups("Network", "Data")


def run(*arguments: str, **options: Any) -> Any:
    return call(tfraw.summary, arguments, **options)


def show(found: Any) -> None:
    from tfraw.study.summary import HEADERS

    terminal.say_table(HEADERS, found.cells(), "lll")
    others = f", and {found.other_weights:,} other weights" if found.other_weights else ""
    terminal.say(f"\n{found.parameters:,} trainable parameters{others}.")
    terminal.say(
        f"FLOPs and bytes of output are for one {found.per}; 'sees' is the receptive field."
    )
