"""Write a published GPT-2, Llama or ResNet as a run, from the Hugging Face hub or a folder.

tfraw pull openai-community/gpt2
tfraw pull HuggingFaceTB/SmolLM2-135M-Instruct --run_dir=runs/smol
tfraw pull microsoft/resnet-18
"""

import shlex
from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import Parser, program
from tfraw.config.settings import COUNT, TEXT

ARGUMENTS = "NAME_OR_FOLDER"


def define(flags: Parser) -> None:
    flags.add("run_dir", TEXT, "the run's folder; unset, a new one under runs/")
    flags.add("revision", TEXT, "a branch, tag or commit on the hub; unset, main")
    flags.add("max_length", COUNT, "tokens in a window, to evaluate and fine-tune; unset, 128")


def run(name: str, **options: Any) -> Any:
    return tfraw.pull(name, **options)


def show(pulled: Any) -> None:
    folder = shlex.quote(str(pulled.run_dir))
    terminal.say(
        f"{pulled.name}@{pulled.revision}: {pulled.model}, {pulled.parameters:,} parameters"
    )
    card = pulled.run_dir / "model_card.md"
    terms = f"; see {card}" if card.exists() else ""
    terminal.say(f"licence: {pulled.licence or 'not stated'}{terms}")
    use = f"predict {folder} photo.jpg" if pulled.model == "resnet" else f"generate {folder}"
    terminal.say(f"saved in {folder}; try: {program()} {use}")
