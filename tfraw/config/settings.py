"""Every setting of a run, declared once: its default, its meaning and the values it may take.

The same names are the flags of the command line and the keywords of `tfraw.train`.
"""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from tfraw.errors import TfrawError, unknown

ACTIVATIONS = ("relu", "leaky_relu", "gelu", "silu", "sigmoid", "tanh")
OPTIMIZERS = {  # each with the settings that are its own
    "sgd": ("momentum", "nesterov"),
    "rmsprop": (),
    "adam": ("beta1", "beta2"),
    "adamw": ("beta1", "beta2", "weight_decay"),
    "muon": ("beta1", "beta2", "weight_decay", "orthogonalize_all"),
}
SCHEDULES = ("constant", "step", "cosine", "one_cycle", "triangular")
TASKS = ("classify", "regress", "next_token", "reconstruct")
INPUTS = ("pictures", "features", "sequences", "text")
MODES = ("eager", "graph", "xla")
STAGES = ("python", "traced", "optimized", "hlo", "optimized_hlo")  # of a `tf.function`
READING = ("data_dir", "label_column", "text_column", "encoding", "max_examples")  # of any data set
STRATEGIES = ("one_device", "mirrored", "multi_worker")


@dataclass(frozen=True)
class Values:
    """The values that a setting may take."""

    type: type
    expected: str
    allows: Callable[[Any], bool] = lambda _: True
    choices: tuple[str, ...] = ()

    def check(self, name: str, value: Any) -> Any:
        """The value as a plain Python one, or an error that says what was expected."""
        if self.choices and value not in self.choices:
            raise unknown(f"`{name}`", str(value), self.choices)
        kinds = {int: numbers.Integral, float: numbers.Real, tuple: (tuple, list)}
        is_right_type = isinstance(value, kinds.get(self.type, self.type))  # type: ignore[arg-type]
        if is_right_type and isinstance(value, bool) == (self.type is bool) and self.allows(value):
            return self.type(value)
        raise TfrawError(f"`{name}` is {value!r}; expected {self.expected}")


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _is_encoding(name: str) -> bool:
    try:
        return isinstance("a".encode(name), bytes)
    except LookupError, ValueError:
        return False


def _is_task(name: str) -> bool:
    if name not in TASKS and not is_custom(name):
        raise unknown("`task`", name, TASKS)
    return True


def one_of(*choices: str) -> Values:
    return Values(str, "|".join(choices), choices=choices)


TEXT = Values(str, "some text", lambda text: bool(text.strip()))
SWITCH = Values(bool, "True or False")
COUNT = Values(int, "a whole number from 1 to 2,000,000,000", lambda n: 1 <= n <= 2e9)
DEPTH = Values(int, "a whole number from 1 to 1,000", lambda n: 1 <= n <= 1000)
WHOLE = Values(int, "a whole number from 0 to 4,294,967,295", lambda n: 0 <= n < 2**32)
POSITIVE = Values(float, "a finite number above 0", lambda x: 0 < x < math.inf)
AMOUNT = Values(float, "a finite number, 0 or more", lambda x: 0 <= x < math.inf)
FRACTION = Values(float, "a number from 0 up to, but not including, 1", lambda x: 0 <= x < 1)
SHARE = Values(float, "a number above 0, and at most 1", lambda x: 0 < x <= 1)
PAIR = Values(
    tuple,
    "two whole numbers above 0, such as 32,64 (in Python, a tuple)",
    lambda pair: len(pair) == 2 and all(isinstance(n, int) and n > 0 for n in pair),
)
RANGE = Values(
    tuple,
    "the values of black and of white, such as 0,16 (in Python, a tuple)",
    lambda pair: len(pair) == 2 and all(map(_is_finite, pair)) and pair[0] < pair[1],
)
TASK = Values(str, f"{'|'.join(TASKS)}, or FILE.py:CLASS", _is_task)
STEP = Values(
    str,
    "FILE.py:FUNCTION, or a function; for the length of the run, use `steps`",
    lambda name: is_custom(name),
)
SIZES = Values(dict, "the keywords of a published network's class", bool)
ENCODING = Values(str, "the name of a text encoding, such as cp1252", _is_encoding)


def _group(title: str) -> Callable[[Any, Values, str], Any]:
    def setting(default: Any, values: Values, meaning: str) -> Any:
        return field(default=default, metadata={"group": title, "values": values, "help": meaning})

    return setting


network, data, update, augment, run = map(
    _group, ("Network", "Data", "Optimization", "Augmentation", "Run")
)
PULLED = ("pulled_from", "sizes")  # `pull` sets these, so they have no flags


@dataclass(frozen=True)
class Settings:
    """What to train, on what, and how. A recipe is one of these, and overrides replace fields."""

    model: str = network("stack", TEXT, "a name that `models` lists, or my_net.py:MyNet")
    layers: str | None = network(None, TEXT, "a stack, such as conv32x3,relu,pool2,dense128,relu")
    activation: str | None = network(None, one_of(*ACTIVATIONS), "activation of mlp and cnn")
    hidden: int | None = network(None, COUNT, "hidden units of mlp and cnn; the width of gpt")
    filters: tuple[int, int] | None = network(None, PAIR, "filters in cnn's two convolutions")
    blocks: int | None = network(None, DEPTH, "transformer blocks of gpt")
    heads: int | None = network(None, COUNT, "attention heads of gpt")
    init_from: str | None = network(None, TEXT, "a run whose network and weights to start from")
    freeze: str | None = network(
        None, TEXT, "layers that do not learn, such as conv1,conv2; or none"
    )
    pulled_from: str | None = network(None, TEXT, "a published network, as NAME@REVISION")
    sizes: dict[str, Any] | None = network(None, SIZES, "its sizes")

    task: str | None = data(None, TASK, f"what is learnt: {TASK.expected}")
    dataset: str = data("mnist", TEXT, "mnist, a file, a folder or a tensorflow-datasets name")
    data_dir: str | None = data(None, TEXT, "where tensorflow-datasets keeps its files")
    max_examples: int | None = data(None, COUNT, "read at most this many examples of each split")
    inputs: str | None = data(None, one_of(*INPUTS), "what the examples are, if it is not plain")
    encoding: str | None = data(None, ENCODING, "of text files; unset, UTF-8")
    decimal_mark: str | None = data(None, one_of("point", "comma"), "the other one marks thousands")
    pixel_range: tuple[float, float] | None = data(None, RANGE, "the values of black and white")
    image_size: int | None = data(None, COUNT, "resize images to this height and width")
    label_column: str | None = data(None, TEXT, "a table's label: a name, a number, first or last")
    text_column: str | None = data(None, TEXT, "a table's text: a name, a number, first or last")
    ignore_columns: str | None = data(None, TEXT, "a table's columns that are no features: a,b")
    keep_columns: str | None = data(None, TEXT, "columns to use, though they look like ids or text")
    max_length: int | None = data(None, COUNT, "words kept of a text; tokens in a window")
    vocabulary_size: int | None = data(None, COUNT, "keep this many of the commonest tokens")
    byte_pairs: int | None = data(None, COUNT, "tokens to learn beyond a text's characters")
    target_class: str | None = data(None, TEXT, "learn to tell this class from all the others")
    sample_size: int | None = data(None, COUNT, "train on this many of the target and of the rest")

    step: str | None = update(None, STEP, "a custom step, for a custom model: my_gan.py:my_step")
    steps: int | None = update(None, COUNT, "how many batches to train on")
    epochs: float | None = update(None, POSITIVE, "how many passes over the training set")
    batch_size: int = update(128, COUNT, "examples in a step, over all replicas together")
    optimizer: str = update("adam", TEXT, "|".join(OPTIMIZERS))
    learning_rate: float = update(1e-3, POSITIVE, "the rate, or the peak of its schedule")
    schedule: str = update("constant", one_of(*SCHEDULES), "how the rate moves over the run")
    warmup_steps: int | None = update(None, WHOLE, "steps over which the rate first climbs")
    decay: float = update(0.0, AMOUNT, "divide the rate by 1 + decay * step")
    momentum: float = update(0.0, FRACTION, "momentum of sgd")
    nesterov: bool = update(False, SWITCH, "look ahead along sgd's momentum")
    beta1: float = update(0.9, FRACTION, "decay of Adam's mean gradient")
    beta2: float = update(0.999, FRACTION, "decay of Adam's mean squared gradient")
    weight_decay: float = update(0.01, AMOUNT, "of kernels in adamw and muon, per unit of rate")
    orthogonalize_all: bool = update(False, SWITCH, "muon also takes the embedding and the logits")
    l1: float = update(0.0, AMOUNT, "add l1 * sum(|kernel|) to the loss")
    l2: float = update(0.0, AMOUNT, "add l2 * sum(kernel^2) to the loss")
    clip_norm: float | None = update(None, POSITIVE, "largest norm of all gradients together")
    label_smoothing: float = update(0.0, FRACTION, "share of each target spread over all classes")

    shift: float = augment(0.0, AMOUNT, "move training images by up to this many pixels")
    rotate: float = augment(0.0, AMOUNT, "turn them by up to this many degrees")
    scale: float = augment(0.0, FRACTION, "grow or shrink them by up to this fraction")
    flip: bool = augment(False, SWITCH, "mirror half of them left to right")

    seed: int = run(0, WHOLE, "decides weights, batch order, dropout and missing splits")
    validate_every: int | None = run(None, COUNT, "steps between validations; unset, the recipe's")
    validation_examples: int | None = run(None, COUNT, "validate on this many; unset, on all")
    patience: int | None = run(None, COUNT, "stop after this many validations without a new best")
    checkpoint_seconds: float = run(20.0, AMOUNT, "seconds between checkpoints")
    mode: str | None = run(None, one_of(*MODES), "how the step runs; unset, the fastest way")
    plain: bool = run(False, SWITCH, "turn off every speed trick")
    precision: str = run("float32", one_of("float32", "bfloat16"), "type of the activations")
    strategy: str = run("one_device", one_of(*STRATEGIES), "where the step runs")
    tensorboard: bool = run(False, SWITCH, "also log to RUN/tensorboard")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.name.endswith("_columns") and isinstance(value, list | tuple):
                value = ",".join(map(str, value))
            if value is not None or setting.default is not None:
                checked = setting.metadata["values"].check(setting.name, value)
                object.__setattr__(self, setting.name, checked)

    @property
    def is_distributed(self) -> bool:
        return self.strategy != "one_device"

    @property
    def has_data(self) -> bool:
        """A network that was pulled has none, until it is fine-tuned."""
        return bool(self.init_from or not self.pulled_from)

    @property
    def is_augmented(self) -> bool:
        return bool(self.shift or self.rotate or self.scale or self.flip)

    @property
    def is_short(self) -> bool:
        """Too short to win back XLA's compile time. A constant rate could be extended later."""
        return (self.steps or math.inf) < 500 and self.schedule != "constant"


def check_names(overrides: Mapping[str, Any]) -> None:
    """Refuse a keyword that is no setting."""
    names = [setting.name for setting in fields(Settings)]
    for name in overrides:
        if name not in names:
            raise unknown("setting", name, ["learning_rate"] if name == "lr" else names)


def as_flag(name: str, value: Any) -> str:
    """A setting as it is written in a command."""
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no{name}"
    return f"--{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"


def stand_in(thing: object) -> str:
    """How the settings name a model, optimizer, task or data set that came as a Python object."""
    return f"<{getattr(thing, '__name__', type(thing).__name__)}>"


def is_stand_in(name: str | None) -> bool:
    return name is not None and name.startswith("<") and name.endswith(">")


def is_custom(name: str | None) -> bool:
    """Whether a model's or task's name stands for the user's code, in a file or from Python."""
    return ".py:" in (name or "") or is_stand_in(name)
