"""Train a network with its recipe; any flag overrides the recipe.

  tfraw --model=cnn --steps=10000
  tfraw --model=mlp --activation=sigmoid
  tfraw --layers=conv32x3,batch_norm,relu,pool2,dropout0.25,dense128,relu --epochs=2
  tfraw --run_dir=runs/cnn-1 --resume

Ctrl-C saves the run before it stops.
"""

import shlex
from typing import TYPE_CHECKING, Any

import tfraw
from tfraw import startup
from tfraw.cli import terminal
from tfraw.cli.flags import Parser, program, with_flags
from tfraw.config.settings import SWITCH, TEXT
from tfraw.errors import Interrupted

if TYPE_CHECKING:
    from tfraw.runs.records import Result
    from tfraw.training.loop import Training

ARGUMENTS = ""
_FIGURES = (
    *("validation_accuracy", "validation_rmse"),
    *("test_precision", "test_recall", "test_loss", "test_r2", "test_accuracy", "test_rmse"),
)


def define(flags: Parser) -> None:
    flags.add_settings()
    flags.add("run_dir", TEXT, "the run's folder; unset, a new one under runs/", "Run")
    flags.add("resume", SWITCH, "go on with the run in --run_dir; more --steps extend it", "Run")


def run(**options: Any) -> Result | None:
    setup = tfraw.prepare(**options)
    startup.import_tensorflow()
    from tfraw.study.curves import save_curves

    training = tfraw.Training(setup)
    is_chief = training.cluster.is_chief
    # The run is named again in each hint, with its custom model and task.
    named = {name: f" --{name}={shlex.quote(code)}" for name, code in setup.custom.items()}
    step, custom = named.pop("step", ""), "".join(named.values())
    folder = shlex.quote(str(training.folder.path))
    try:
        with terminal.progress_bar(setup.settings.model, setup.settings.steps or 0) as move:
            for count, event in enumerate(training):
                if is_chief and count == 0:
                    _introduce(training, f"; resuming from step {event.step}" * setup.resumes)
                if is_chief and hasattr(event, "validation_loss"):
                    terminal.say(_progress(training, event))
                move(event.step)
    except Interrupted as stop:
        evaluate = f"\n  evaluate: {program()} evaluate {folder}{custom}"
        resume = f"\n  resume:   {program()} --run_dir={folder} --resume{custom}{step}"
        stop.args = (f"{stop}{evaluate if training.network.is_scored else ''}{resume}",)
        raise
    if training.result:
        save_curves(training.result)
        terminal.note(f"saved in {folder}; for a report: {program()} report {folder}{custom}")
    return training.result


def _progress(training: Training, row: Any) -> str:
    parts = [f"step {row.step}"]
    if training.settings.step:
        scalars = {"loss": row.train_loss, **row.scalars}
        parts += [f"{name} {value:.4g}" for name, value in scalars.items() if value is not None]
    if training.network.is_scored:
        parts.append(f"validation {training.network.task.progress(row)}")
    return ", ".join(parts)


def _introduce(training: Training, resuming: str) -> None:
    from tfraw import devices
    from tfraw.training.building import count_parameters

    settings, dataset, replicas = training.settings, training.dataset, training.cluster.replicas
    data = dataset.preprocessing
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in dataset.splits.items())
    kind = "text" if data.tokenizer else data.kind
    tokens = f", {len(data.vocabulary):,} tokens" if data.is_text else ""
    if (subset := settings.validation_examples) and subset < len(dataset.validation):
        sizes += f" (until the end, validation is on {subset:,} examples)"
    update = settings.step or f"{settings.optimizer} at {settings.learning_rate:g}"
    lines = [
        f"data: {settings.dataset}; {sizes}",
        f"      {kind} of shape {list(data.shape)}{tokens}; {data.task}",
        *(f"      {with_flags(note)}" for note in dataset.notes),
        f"model: {settings.model}, {count_parameters(training.network.model):,} parameters",
        *([f"      --layers={settings.layers}"] if settings.layers else []),
        *([f"       from {settings.pulled_from}"] if settings.pulled_from else []),
        *([f"       --freeze={settings.freeze}"] if settings.freeze else []),
        *(["       each image's features are computed once"] if training.head else []),
        f"device: {devices.described()}",
        f"training: {settings.steps:,} steps of {settings.batch_size:,}, {update}, "
        f"{settings.mode} mode{', plain' if settings.plain else ''}"
        + (", bfloat16" if settings.precision == "bfloat16" else "")
        + (f", {replicas} replicas" if replicas > 1 else "")
        + resuming,
    ]
    terminal.note("\n".join(lines))


def show(result: Result | None) -> None:
    if result is None:  # only the chief of several workers has one
        return
    if result.best_step is not None:
        terminal.say(f"kept the best weights, of step {result.best_step}")
    terminal.note(
        f"{result.steps:,} steps in {result.train_seconds:.1f} s, {result.step_ms:.2f} ms a step"
    )
    if result.test_interval and result.test_examples:
        baseline = result.baseline_rmse if result.test_rmse else result.baseline_accuracy
        interval = terminal.describe_score(baseline, result.test_interval, result.test_examples)
        terminal.say(f"tested {interval}")
    terminal.say_trained_on(result.test_trained_on)
    for name in _FIGURES:
        if (value := getattr(result, name)) is not None:
            terminal.say(f"{name.replace('_', ' ')} {value:{'#.4g' if 'rmse' in name else '.4f'}}")
