"""Write text with a language model, printing it as it comes.

tfraw generate runs/gpt-1 --prompt="ROMEO:" --temperature=0.7
tfraw generate runs/SmolLM2-135M-Instruct-1 --chat --prompt="Why is the sky blue?" --top_p=0.9
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser
from tfraw.config.settings import AMOUNT, COUNT, SHARE, SWITCH, WHOLE, Values

ARGUMENTS = "RUN"


def define(flags: Parser) -> None:
    flags.add("prompt", Values(str, "some text"), "the text to go on from")
    flags.add("length", COUNT, "the most tokens to add; unset, 400")
    flags.add("temperature", AMOUNT, "0 takes the likeliest token, 1 follows the model; unset, 0.8")
    flags.add("top_k", COUNT, "draw only from this many of the likeliest tokens")
    flags.add("top_p", SHARE, "draw only from the likeliest tokens that hold this probability")
    flags.add("chat", SWITCH, "give the prompt to an instruct model as a message; print its reply")
    flags.add("seed", WHOLE, "another seed gives another text")
    flags.add_custom_code()


def run(folder: str, **options: Any) -> dict[str, str]:
    text = tfraw.generate(folder, on_text=lambda piece: terminal.say(piece, end=""), **options)
    terminal.say()
    return {"prompt": options.get("prompt", ""), "text": text}


def show(_: dict[str, str]) -> None:
    """It has been printed already."""
