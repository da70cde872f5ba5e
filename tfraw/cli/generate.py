"""Write text with a trained character model.

tfraw generate runs/gpt-1 --prompt="ROMEO:" --temperature=0.7
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.config.settings import AMOUNT, COUNT, WHOLE, Values

ARGUMENTS = "RUN"


def define(flags: Parser) -> None:
    flags.add("prompt", Values(str, "some text"), "the text to go on from")
    flags.add("length", COUNT, "how many tokens to add; unset, 400")
    flags.add("temperature", AMOUNT, "0 takes the likeliest token, 1 follows the model; unset, 0.8")
    flags.add("seed", WHOLE, "another seed gives another text")
    flags.add_custom_code()


def run(folder: str, **options: Any) -> dict[str, str]:
    return {"prompt": options.get("prompt", ""), "text": tfraw.generate(folder, **options)}


def show(written: dict[str, str]) -> None:
    terminal.say(written["text"])
