"""Learning-rate schedules: functions from the step, counted from 0, to the rate."""

import math
from collections.abc import Callable

import tensorflow as tf

from tfraw.errors import unknown

Schedule = Callable[[tf.Tensor], tf.Tensor]


def _cosine(progress: tf.Tensor) -> tf.Tensor:
    return (1 + tf.cos(math.pi * progress)) / 2


def _steps_down(progress: tf.Tensor) -> tf.Tensor:
    drops = tf.cast(progress >= 0.5, tf.float64) + tf.cast(progress >= 0.75, tf.float64)
    return 0.1**drops


# The share of the peak as the run goes from 0 to 1 after its warm-up, and the usual warm-up.
_SHAPES: dict[str, tuple[Schedule, float]] = {
    "constant": (tf.ones_like, 0.0),
    "step": (_steps_down, 0.0),
    "cosine": (_cosine, 0.0),
    "one_cycle": (_cosine, 0.25),
    "triangular": (lambda progress: 1 - progress, 0.25),
}


def schedule(
    name: str, peak: float, steps: int, warmup_steps: int | None = None, decay: float = 0.0
) -> Schedule:
    """Climb in a straight line to `peak`, then follow the named shape until `steps`.

    All along, the rate is also divided by 1 + decay * step.
    """
    if name not in _SHAPES:
        raise unknown("schedule", name, _SHAPES)
    shape, usual_warmup = _SHAPES[name]
    warmup = int(usual_warmup * steps) if warmup_steps is None else warmup_steps

    def rate(step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float64)
        climb = tf.minimum((step + 1) / max(warmup, 1), 1)
        progress = tf.clip_by_value((step - warmup) / max(steps - warmup, 1), 0, 1)
        return peak * climb * shape(progress) / (1 + decay * step)

    return rate
