"""What tf.function makes of the forward pass or the whole training step.

  tfraw graph --model=cnn --stage=optimized
  tfraw graph --model=cnn --diff
  tfraw graph --model=mlp --part=step --plain --output=step.svg
  tfraw graph --function=my_code.py:f --input=x.npy --input=w.npy --diff

The stages: python is what AutoGraph rewrites the code to; traced is the graph that running it
records; optimized is that graph after pruning and fusion; hlo is what XLA is given, and
optimized_hlo what it compiles.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import STEP_SETTINGS, Parser
from tfraw.config.settings import STAGES, SWITCH, TEXT, one_of
from tfraw.errors import TfrawError

ARGUMENTS = "[RUN]"


def define(flags: Parser) -> None:
    flags.add("stage", one_of(*STAGES), "unset, traced")
    flags.add("part", one_of("forward", "step"), "unset, forward")
    flags.add("diff", SWITCH, "what was pruned, folded and fused between traced and optimized")
    flags.add("output", TEXT, "write .txt, an image (.svg, .dot) or a GraphDef (.pb, .pbtxt)")
    add_function(flags)
    flags.add_groups("Network", "Data")
    flags.add_settings(STEP_SETTINGS)


def run(*arguments: str, **options: Any) -> Any:
    return call(tfraw.graph, arguments, **options)


def show(found: Any) -> None:
    terminal.say(f"wrote {found.output}" if found.output else found.text)


def add_function(flags: Parser) -> None:
    """The flags that graph, summary and profile have for a custom function."""
    flags.add("function", TEXT, "instead of a network, a function or module: my_code.py:NAME")
    flags.add_repeated("input", "a .npy file; give one for each input of the function")


def call(
    tool: Callable[..., Any],
    arguments: Sequence[Any],
    function: str | None = None,
    input: Sequence[str] = (),
    **options: Any,
) -> Any:
    """Use a tool on the run in `arguments`, or on the function that the flags name."""
    if function and arguments:
        raise TfrawError(f"give the run {arguments[0]} or a `function`, not both")
    if input and not function:
        raise TfrawError("`input` is for a function; add `function=my_code.py:NAME`")
    if function:
        from tfraw.study.function_file import opened

        arguments = opened(function, input)
    return tool(*arguments, **options)
