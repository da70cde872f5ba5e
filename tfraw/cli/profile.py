"""Measure the real training step: each kernel, each layer, and each mode.

tfraw profile --model=cnn
tfraw profile --model=cnn --plain
tfraw profile --function=my_code.py:f --input=x.npy --input=w.npy
"""

from typing import Any

import tfraw
from tfraw.cli import terminal
from tfraw.cli.flags import STEP_SETTINGS, Parser
from tfraw.cli.graph import add_function, call

ARGUMENTS = "[RUN]"
_KERNELS = 20  # --json has them all
_PARTS = ("forward", "gradient", "update")


def define(flags: Parser) -> None:
    add_function(flags)
    flags.add_groups("Network", "Data")
    flags.add_settings((*STEP_SETTINGS, "mode"))


def run(*arguments: str, **options: Any) -> Any:
    return call(tfraw.profile, arguments, **options)


def show(found: Any) -> None:
    from tfraw import tuned

    def timed(ms: float) -> tuple[str, str]:
        return f"{ms:.3f}", f"{ms / found.profiled_ms:.1%}"

    rest = found.kernels[_KERNELS:]
    kernels = [
        (
            each.name.removeprefix("gradient_tape/")[:40],
            each.part,
            each.type,
            *timed(each.ms),
            f"{each.gflops:.0f}" if each.gflops else "",
        )
        for each in found.kernels[:_KERNELS]
    ]
    if rest:
        kernels.append((f"{len(rest)} more", "", "", *timed(sum(each.ms for each in rest)), ""))
    if found.batch_size is None:
        terminal.say(f"{found.mode}: {found.step_ms:.2f} ms a call\n")
    else:
        terminal.say(f"{found.mode}, batches of {found.batch_size}: {found.step_ms:.2f} ms a step")
        terminal.say(f"{tuned.described(found.tricks)}\n")

    layers = [
        (
            name,
            *(f"{parts[part]:.3f}" if part in parts else "" for part in _PARTS),
            *timed(sum(parts.values())),
        )
        for name, parts in found.layers.items()
    ]
    others = {
        "input wait": found.input_wait_ms,
        "between kernels": found.between_kernels_ms,
        "a profiled step": found.profiled_ms,
    }
    if found.batch_size is None:  # a function has no input pipeline
        del others["input wait"]
    layers += [(name, "", "", "", *timed(ms)) for name, ms in others.items()]
    if found.kernels:
        terminal.say_table(("op", "part", "kernel", "ms", "share", "GFLOP/s"), kernels, "lll")
        terminal.say()
        terminal.say_table(("layer", *_PARTS, "ms", "share"), layers, "l")
        terminal.say()

    modes = [
        (mode.name, f"{mode.step_ms:.2f}", f"{mode.tracing_seconds:.2f}")
        if mode.step_ms
        else (mode.name, "cannot run", "")
        for mode in found.ways
    ]
    terminal.say_table(("mode", "ms a step", "seconds to trace and compile"), modes, "l")
