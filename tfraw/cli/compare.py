"""Train several variants over several seeds, and rank them on validation accuracy.

  tfraw compare --model=mlp --vary=activation=relu,sigmoid --seeds=3
  tfraw compare --vary=model=mlp,cnn --vary=batch_size=50,200 --steps=1000
  tfraw compare --layers=dense256,relu --layers=dense128,antirectifier

Repeat the command to go on after an interruption.
"""

import os
import signal
import sys
from typing import TYPE_CHECKING, Any

from tfraw import startup
from tfraw.cli import terminal
from tfraw.cli.flags import SETTINGS, Parser, respelt, setting_from_text
from tfraw.cli.train import follow
from tfraw.errors import InterruptedRun, TfrawError
from tfraw.settings import COUNT, SWITCH, TEXT

if TYPE_CHECKING:
    from tfraw.study.compare import Comparison, Spread

ARGUMENTS = ""
_TRIALS_TO_A_PROCESS = 10


def define(flags: Parser) -> None:
    flags.add_repeated(
        "vary",
        "NAME=A,B,...; repeat it for a grid; put ; between values that hold commas",
        "Comparison",
    )
    flags.add_repeated("layers", "a stack; give several to compare them", "Comparison")
    flags.add("seeds", COUNT, "runs of each variant; unset, 3", "Comparison")
    flags.add("run_dir", TEXT, "the comparison's folder; unset, one under runs/", "Comparison")
    flags.add("resume", SWITCH, "go on with the comparison in --run_dir", "Comparison")
    flags.add_settings(name for name in SETTINGS if name != "layers")


def run(_: list[str], options: dict[str, Any], as_json: bool) -> int:
    from tfraw.study.trials import lay_out

    options.pop("resume", None)  # a comparison always goes on from what its folder holds
    vary = _variations(options)
    path, trials = lay_out(vary, options.pop("seeds", None), options.pop("run_dir", None), options)
    terminal.import_tensorflow()
    from tfraw.study.compare import sum_up
    from tfraw.training.loop import Training

    pending = [(number, trial) for number, trial in enumerate(trials, 1) if not trial.is_over]
    for trained, (number, trial) in enumerate(pending):
        if trained == _TRIALS_TO_A_PROCESS:
            _repeat_the_command()
        seed = trial.settings["seed"]
        terminal.note(f"trial {number} of {len(trials)}: {trial.variant}, seed {seed}")
        try:
            trial.run(lambda job: follow(Training(job)))
        except InterruptedRun as stop:
            terminal.note(f"{stop}; repeat the command to go on")
            return 128 + (stop.signal_number or signal.SIGTERM)
    comparison = sum_up(path, trials)
    (terminal.say_json if as_json else _show)(comparison)
    return 0


def _repeat_the_command() -> None:
    """Go on in a fresh interpreter, since nothing else frees the code that XLA has compiled.

    Windows cannot replace a process, and a program that merely calls `main` must not be replaced.
    """
    if os.name == "posix" and startup.owns_the_process:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _variations(options: dict[str, Any]) -> dict[str, list[Any]]:
    """Take `vary`, and several `layers`, out of the options."""
    vary: dict[str, list[Any]] = {}
    stacks = options.pop("layers", [])
    if len(stacks) == 1:
        options["layers"] = stacks[0]
    elif stacks:
        vary["layers"] = stacks
    for text in options.pop("vary", []):
        name, equals, values = text.partition("=")
        if not equals:
            raise TfrawError(
                f"`vary` is {text!r}; expected NAME=A,B, as in `vary=activation=relu,sigmoid`"
            )
        separator = ";" if ";" in values or name in ("layers", "filters") else ","
        vary.setdefault(name, []).extend(
            setting_from_text(name, value.strip()) for value in values.split(separator)
        )
    return vary


def _show(comparison: "Comparison") -> None:
    rows = [
        (
            each.name,
            f"{each.parameters:,}" if each.parameters else "",
            f"{each.train_seconds.mean:.1f}" if each.train_seconds else "",
            _percent(each.validation_accuracy),
            _percent(each.test_accuracy),
            f"diverged on {len(each.diverged)} of {len(each.runs)} seeds"
            if each.diverged
            else "within the noise of the first" * each.within_noise,
        )
        for each in comparison.variants
    ]
    terminal.say_table(
        ("variant", "parameters", "seconds", "validation %", "test %", ""), rows, "lrrrrl"
    )
    seeds = len(comparison.variants[0].runs)
    spread = (
        f"mean +- standard deviation of {seeds} seeds" if seeds > 1 else "one seed shows no spread"
    )
    terminal.say(f"\nranked on validation; {spread}")
    for each in comparison.variants:
        if each.diverged:
            terminal.say(f"{each.name}: {respelt(each.diverged[0])}")
    terminal.say(f"curves: {comparison.plot}")


def _percent(spread: "Spread | None") -> str:
    if spread is None:
        return ""
    deviation = "" if spread.deviation is None else f" +- {100 * spread.deviation:.2f}"
    return f"{100 * spread.mean:.2f}{deviation}"
