"""Train several variants over several seeds, and rank them on the validation split.

  tfraw compare --model=mlp --vary=activation=relu,sigmoid --seeds=3
  tfraw compare --vary=model=mlp,cnn --vary=batch_size=50,200 --steps=1000
  tfraw compare --layers=dense256,relu --layers=dense128,antirectifier

Repeat the command to go on after an interruption.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfraw.cli import terminal
from tfraw.cli.flags import SETTINGS, Parser, setting_from_text, with_flags
from tfraw.config.settings import COUNT, SWITCH, TEXT
from tfraw.errors import TfrawError

if TYPE_CHECKING:
    from tfraw.study.comparisons.compare import Comparison, Spread

ARGUMENTS = ""


def define(flags: Parser) -> None:
    flags.add_repeated(
        "vary",
        "NAME=A,B,...; repeat it for a grid; put ; between values that hold commas",
        "Comparison",
    )
    flags.add_repeated("layers", "a stack; give several to compare them", "Comparison")
    flags.add("seeds", COUNT, "runs of each variant; unset, 3", "Comparison")
    flags.add("jobs", COUNT, "trials that train at once; unset, one for each core", "Comparison")
    flags.add("run_dir", TEXT, "the comparison's folder; unset, one under runs/", "Comparison")
    flags.add("resume", SWITCH, "go on with the comparison in --run_dir", "Comparison")
    flags.add_settings(name for name in SETTINGS if name != "layers")


def run(**options: Any) -> Comparison:
    from tfraw.study.comparisons.compare import sum_up
    from tfraw.study.comparisons.pool import train_all
    from tfraw.study.comparisons.trials import lay_out

    options.pop("resume", None)  # a comparison always goes on from what its folder holds
    vary = _variations(options)
    seeds, run_dir, jobs = (options.pop(name, None) for name in ("seeds", "run_dir", "jobs"))
    path, trials, jobs = lay_out(vary, seeds, run_dir, options, jobs)
    pending = [trial for trial in trials if not trial.is_over]
    if finished := len(trials) - len(pending):
        terminal.note(f"{finished} of the {len(trials)} trials had finished already, in {path}")
    started: list[Path] = []
    with terminal.progress_bar("percent of the trials", 100) as move:
        for running in train_all(pending, jobs):
            for trial in (trial for trial in running if trial.folder.path not in started):
                started.append(trial.folder.path)
                number, seed = trials.index(trial) + 1, trial.settings["seed"]
                terminal.note(f"trial {number} of {len(trials)}: {trial.variant}, seed {seed}")
            done = len(started) - sum(1 - trial.progress for trial in running)
            move(int(100 * done / len(pending)))
    return sum_up(path, trials)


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


def show(comparison: Comparison) -> None:
    metric = comparison.metric
    unit = "%" if metric == "accuracy" else metric
    rows = [
        (
            each.name,
            f"{each.parameters:,}" if each.parameters else "",
            f"{each.train_seconds.mean:.1f}" if each.train_seconds else "",
            *(_spread(each.score(split, metric), metric) for split in ("validation", "test")),
            f"diverged on {len(each.diverged)} of {len(each.runs)} seeds"
            if each.diverged
            else "within the noise of the first" * each.within_noise,
        )
        for each in comparison.variants
    ]
    terminal.say_table(
        ("variant", "parameters", "seconds", f"validation {unit}", f"test {unit}", ""),
        rows,
        "lrrrrl",
    )
    seeds = len(comparison.variants[0].runs)
    spread = (
        f"mean +- standard deviation of {seeds} seeds" if seeds > 1 else "one seed shows no spread"
    )
    terminal.say(f"\nranked on validation; {spread}")
    for each in comparison.variants:
        if each.diverged:
            terminal.say(f"{each.name}: {with_flags(each.diverged[0])}")
    terminal.say(f"curves: {comparison.plot}")


def _spread(spread: Spread | None, metric: str) -> str:
    values = (
        [value for value in (spread.mean, spread.deviation) if value is not None] if spread else []
    )
    return " +- ".join(f"{100 * v:.2f}" if metric == "accuracy" else f"{v:#.4g}" for v in values)
