"""Open a local page on a run: draw or type, see every op's output, and open any number.

tfraw live runs/cnn-1

The run may still be training. Ctrl-C ends the page.
"""

import contextlib
import webbrowser
from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.config.settings import WHOLE

ARGUMENTS = "RUN"


def define(flags: Parser) -> None:
    flags.add("port", WHOLE, "the port on this computer; unset, any that is free")
    flags.add_custom_code()


def run(folder: str, **options: Any) -> dict[str, str]:
    with tfraw.live(folder, **options) as page, contextlib.suppress(KeyboardInterrupt):
        terminal.say(f"until Ctrl-C, the page is at {page.url}")
        webbrowser.open(page.url)
        page.wait()
    return {"url": page.url}


def show(_: dict[str, str]) -> None:
    """The address was shown while it mattered."""
