"""A network op by op: output shapes, variables, parameters, FLOPs, memory and receptive field.

tfraw summary --model=cnn
tfraw summary runs/cnn-1
"""

from typing import Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser

ARGUMENTS = "[RUN]"


def define(flags: Parser) -> None:
    flags.add_groups("Network", "Data")


def run(arguments: list[str], options: dict[str, Any], as_json: bool) -> None:
    terminal.import_tensorflow_for(arguments, options)
    from tfraw.study.summary import HEADERS, summary

    found = summary(*arguments, **options)
    if as_json:
        terminal.say_json(found)
        return
    terminal.say_table(HEADERS, found.cells(), "lll")
    others = f", and {found.other_weights:,} other weights" if found.other_weights else ""
    terminal.say(f"\n{found.parameters:,} trainable parameters{others}.")
    terminal.say("FLOPs and bytes of output are for one example; 'sees' is the receptive field.")
