"""Train a network with its recipe; any flag overrides the recipe.

  tfraw --model=cnn --steps=10000
  tfraw --model=mlp --activation=sigmoid
  tfraw --layers=conv32x3,batch_norm,relu,pool2,dropout0.25,dense128,relu --epochs=2
  tfraw --run_dir=runs/cnn-1 --resume

Ctrl-C saves the run before it stops.
"""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tfraw.cli import terminal
from tfraw.cli.flags import Parser, program, respelt
from tfraw.config.settings import SWITCH, TEXT, Settings
from tfraw.errors import Interrupted, listed

if TYPE_CHECKING:
    from tfraw.runs.records import Result
    from tfraw.training.loop import Training

ARGUMENTS = ""


def define(flags: Parser) -> None:
    flags.add_settings()
    flags.add("run_dir", TEXT, "the run's folder; unset, a new one under runs/", "Run")
    flags.add("resume", SWITCH, "go on with the run in --run_dir; more --steps extend it", "Run")


def run(_: list[str], options: dict[str, Any], as_json: bool) -> int:
    from tfraw.training.setup import prepare

    job = prepare(**options)
    terminal.import_tensorflow()
    from tfraw.training.loop import Training

    training = Training(job)
    # The run is named again in each hint, with its model if that is the user's own.
    own = f" --model={shlex.quote(job.own_model)}" if job.own_model else ""
    folder = shlex.quote(str(training.folder.path))
    try:
        show = terminal.note if as_json else terminal.say
        follow(training, show if training.cluster.is_chief else None)
    except Interrupted as stop:
        terminal.note(str(stop))
        terminal.note(f"  evaluate: {program()} evaluate {folder}{own}")
        terminal.note(f"  resume:   {program()} --run_dir={folder} --resume{own}")
        return stop.exit_status
    if training.result is not None:
        terminal.note(
            f"saved in {training.folder.path}; for a report: {program()} report {folder}{own}"
        )
        if as_json:
            terminal.say_json(training.result.to_json())
        else:
            _show(training.result, job.settings)
    return 0


def follow(training: "Training", show: Callable[[str], None] | None = None) -> None:
    """Run a training to its end, with a progress bar. `show` gets a line for each validation."""
    from tfraw.runs.records import Validation

    with terminal.progress_bar(training.settings.model, training.steps) as move:
        for count, event in enumerate(training):
            if show and count == 0:
                _introduce(training)
            if show and isinstance(event, Validation):
                per_character = training.network.preprocessing.every_step
                loss = f", loss {event.validation_loss:.3f}" if per_character else ""
                show(
                    f"step {event.step}, validation accuracy {event.validation_accuracy:.3f}{loss}"
                )
            move(event.step)
    if training.result is not None:
        from tfraw.study.curves import save_curves

        save_curves(training.result)


def _introduce(training: "Training") -> None:
    from tfraw import devices

    job, parameters, replicas = training.job, training.network.parameters, training.cluster.replicas
    settings, data = job.settings, job.dataset.preprocessing
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in job.dataset.splits.items())
    classes = "" if data.every_step else f": {listed(data.classes)}"
    tokens = f", {len(data.vocabulary):,} tokens" if data.kind == "words" else ""
    lines = [
        f"data: {settings.dataset}; {sizes}",
        f"      {data.kind} of shape {list(data.shape)}{tokens}; "
        f"{len(data.classes):,} classes{classes}",
        *(f"      {respelt(note)}" for note in job.dataset.notes),
        f"model: {settings.model}, {parameters:,} parameters",
        *([f"      --layers={settings.layers}"] if settings.layers else []),
        f"device: {devices.described()}",
        f"training: {settings.steps:,} steps of {settings.batch_size:,}, {settings.optimizer} at "
        f"{settings.learning_rate:g}, {settings.mode} mode{', plain' if settings.plain else ''}"
        + (", bfloat16" if settings.precision == "bfloat16" else "")
        + (f", {replicas} replicas" if replicas > 1 else "")
        + (f"; resuming from step {training.step}" if job.resumes else ""),
    ]
    terminal.note("\n".join(lines))


def _show(result: "Result", settings: Settings) -> None:
    if result.best_step is not None:
        terminal.say(f"kept the best weights, of step {result.best_step}")
    terminal.note(
        f"{result.steps:,} steps in {result.train_seconds:.1f} s, {result.step_ms:.2f} ms a step"
    )
    terminal.say(f"validation accuracy {result.validation_accuracy:.4f}")
    if result.test_precision is not None:
        terminal.say(
            f"test precision {result.test_precision:.4f}, recall {result.test_recall:.4f}, of "
            f"class {settings.target_class}"
        )
    terminal.say(f"test loss {result.test_loss:.4f}")
    terminal.say(f"test accuracy {result.test_accuracy:.4f}")
