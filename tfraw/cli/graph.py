"""What tf.function makes of the forward pass or the whole training step.

  tfraw graph --model=cnn --stage=optimized
  tfraw graph --model=mlp --part=step --plain --output=step.svg

The stages: python is what AutoGraph rewrites the code to; traced is the graph that running it
records; optimized is that graph after pruning and fusion; hlo is what XLA is given, and
optimized_hlo what it compiles.
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import STEP_SETTINGS, Parser
from tfraw.config.settings import STAGES, TEXT, one_of

ARGUMENTS = "[RUN]"


def define(flags: Parser) -> None:
    flags.add("stage", one_of(*STAGES), "unset, traced")
    flags.add("part", one_of("forward", "step"), "unset, forward")
    flags.add("output", TEXT, "write .txt, a picture (.svg, .dot) or a GraphDef (.pb, .pbtxt)")
    flags.add_groups("Network", "Data")
    flags.add_settings(STEP_SETTINGS)


def run(*arguments: str, **options: Any) -> Any:
    return tfraw.graph(*arguments, **options)


def show(found: Any) -> None:
    terminal.say(f"wrote {found.output}" if found.output else found.text)
