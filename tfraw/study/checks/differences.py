"""Compare the tape's gradients with finite differences: slope = (f(x + h) - f(x - h)) / 2h."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.study.checks import causes
from tfraw.study.checks.call import Gradients

TOLERANCE = 1e-4
_STEPS = (1e-6, 1e-7, 1e-5, 1e-8)
_MOST_BLAMED = 64  # entries whose slopes are measured, once a gradient is known to be wrong

type Loss = Callable[[], tf.Tensor]


@dataclass(frozen=True)
class Checked:
    """One variable: the worst direction that was tried, or if it failed, a wrong entry."""

    name: str
    shape: list[int]
    error: float  # relative
    tape: float | None  # None if the tape has no gradient for it at all
    finite_difference: float
    passed: bool
    entry: list[int] | None = None
    cause: str | None = None


def against_finite_differences(
    loss: Loss,
    gradients: Callable[[], Gradients],
    variables: Mapping[str, tf.Variable],
    entries: int = 12,
) -> list[Checked]:
    """Check each float64 variable as a whole, and a few `entries` singly. It moves them."""
    # At a kink there is no gradient to check, and zero biases on a black background sit exactly on
    # ReLU's. A nudge moves every unit off it.
    random = np.random.default_rng(0)
    for variable in variables.values():
        values = variable.numpy()
        size = 1e-3 * random.uniform(0.1, 1, values.shape)
        direction = np.where(values, values * random.choice([-1, 1], values.shape), 1)
        variable.assign(values + size * direction)

    if abs((value := float(loss())) - float(loss())) > 1e-12:
        raise TfrawError(
            "the same inputs gave two different values, so there is no slope to measure; draw any "
            "randomness from a key, as ops.dropout(x, rate, key) does"
        )
    found = gradients()
    for name, gradient in found.items():
        if gradient is not None and np.size(gradient) != np.size(variables[name].numpy()):
            raise TfrawError(
                f"the gradient by {name} has shape {gradient.shape}, and {name} has "
                f"{variables[name].shape}; sum it over the axes along which {name} was broadcast"
            )
    return [
        _Slopes(loss, value, variable, found[name]).check(name, entries, random)
        for name, variable in variables.items()
    ]


class _Slopes:
    """The slopes of a loss along one variable, around where it stands."""

    def __init__(
        self, loss: Loss, value: float, variable: tf.Variable, gradient: tf.Tensor | None
    ) -> None:
        self.loss, self.variable, self.centre = loss, variable, np.asarray(variable.numpy())
        self.has_gradient = gradient is not None
        self.tape = np.zeros(self.centre.size) if gradient is None else np.ravel(gradient)
        self.sizes = np.abs(np.nan_to_num(self.tape, posinf=0, neginf=0))
        # Differences of rounded losses cannot resolve a slope below this.
        self.floor = max(1e-3 * float(self.sizes.max()), 1e-5 * max(1.0, abs(value)))

    def check(self, name: str, entries: int, random: np.random.Generator) -> Checked:
        tried = [(self.along(each), each) for each in self._directions(entries, random)]
        (error, tape, measured), direction = max(tried, key=lambda pair: pair[0])
        checked = Checked(name, list(self.centre.shape), error, tape, measured, error < TOLERANCE)
        checked = checked if checked.passed else self._blamed(checked, direction, random)
        self.variable.assign(self.centre)
        return checked if self.has_gradient else replace(checked, tape=None)

    def along(self, direction: np.ndarray) -> tuple[float, float, float]:
        """The relative error, the slope by the tape, and the slope by finite differences."""
        tape, tries = float(np.sum((self.tape * direction)[direction != 0])), []
        for step in _STEPS:  # a kink within reach spoils one step size; a wrong gradient spoils all
            ends = []
            for sign in (1, -1):
                moved = sign * step * direction.reshape(self.centre.shape)
                self.variable.assign(self.centre + moved)
                ends.append(float(self.loss()))
            measured = (ends[0] - ends[1]) / (2 * step)
            error = abs(measured - tape) / max(abs(measured), abs(tape), self.floor)
            tries.append((error if np.isfinite(error) else 1.0, tape, measured))
            if error < TOLERANCE / 10:
                break
        return min(tries)

    def _directions(self, entries: int, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Every entry at once; again, with gentle slopes counting as much as steep ones; singly."""
        for scale in (1, 1 / np.maximum(self.sizes, 1e-3)):
            everything = scale * random.normal(size=self.tape.size)
            yield everything / np.linalg.norm(everything)
        others = random.choice(self.tape.size, min(self.tape.size, entries), replace=False)
        yield from map(self._single, dict.fromkeys([np.abs(self.tape).argmax(), *others]))

    def _single(self, place: int | np.integer) -> np.ndarray:
        return (np.arange(self.tape.size) == place).astype(float)

    def _blamed(
        self, failed: Checked, direction: np.ndarray, random: np.random.Generator
    ) -> Checked:
        """Find a wrong entry by halving the direction that failed, and compare it with others."""

        def mistake(places: np.ndarray) -> float:
            part = np.zeros_like(direction)
            part[places] = direction[places]
            _, tape, measured = self.along(part)
            return float(np.nan_to_num(abs(tape - measured), nan=np.inf))

        places = np.arange(self.tape.size)
        if len(places) > _MOST_BLAMED:
            suspects = np.flatnonzero(direction)
            while len(suspects) > 1:
                suspects = max(np.array_split(suspects, 2), key=mistake)
            places = np.union1d(suspects, random.choice(places, _MOST_BLAMED // 4))
        _, tape, measured = np.array([self.along(self._single(place)) for place in places]).T
        worst = np.argmax(np.abs(tape - measured))
        return replace(
            failed,
            tape=float(tape[worst]),
            finite_difference=float(measured[worst]),
            entry=[int(i) for i in np.unravel_index(places[worst], self.centre.shape)],
            cause=causes.of_gradient(tape if self.has_gradient else None, measured),
        )
