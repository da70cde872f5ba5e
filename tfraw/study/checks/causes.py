"""Recognise the usual mistakes from the numbers that they lead to."""

import numpy as np

KEEPDIMS = "A reduction drops its axis. To broadcast the result back, it needs keepdims=True."


def from_numbers(got: np.ndarray, expected: np.ndarray) -> str | None:
    """What probably turned `expected` into `got`, if it is one of the usual things."""
    if not np.isfinite(got).all():
        return "There is a NaN or an infinity. Look for an overflow in exp, log(0), 0 / 0, 0 * inf."
    if got.shape != expected.shape:
        return f"The shape is {list(got.shape)}, not {list(expected.shape)}. " + (
            _from_shape(got, expected)
        )
    if not got.any():
        return "Every value is zero. Is a part left unwritten, or a result never stored?"
    if _same(got, -expected):
        return "The sign is wrong: every value is the negative of the right one."
    if len(np.unique(expected[expected != 0])) > 1:  # one value would fit any factor
        factor = np.sum(got * expected) / np.sum(expected**2)
        if _same(got, factor * expected):
            return _from_factor(factor)
        if _same(got - np.mean(got - expected), expected) and not _same(got, expected):
            return f"Every value is off by {np.mean(got - expected):.4g}. Check what you add."
    if _same(got, np.maximum(expected, 0)) and expected.min() < 0:
        return "The negative values have become zero. There is one ReLU too many."
    if _same(np.sort(got, None), np.sort(expected, None)) and not _same(got, expected):
        return "The values are right but in the wrong places. Look for a flip or a reshape."
    return None


def of_gradient(tape: np.ndarray | None, expected: np.ndarray) -> str | None:
    if tape is None or not tape.any():
        return "No gradient reaches it. Does .numpy(), tf.stop_gradient or a cast hide a step?"
    if np.isfinite(expected).all() and not np.isfinite(tape).all():
        return (
            "The gradient is not finite where the value is. Even the branch that tf.where leaves "
            "out is differentiated: keep the input of a root, a logarithm or exp in range."
        )
    return from_numbers(tape, expected)


def _from_shape(got: np.ndarray, expected: np.ndarray) -> str:
    if got.ndim < expected.ndim and got.size < expected.size:
        for name, reduce in (("mean", np.mean), ("sum", np.sum)):
            if any(_same(got, reduce(expected, axis)) for axis in (None, *range(expected.ndim))):
                return f"You return the {name} of the right values. Leave out that last {name}."
        return "Too much was reduced. Check each reduction's axis."
    if got.ndim != expected.ndim and got.squeeze().shape == expected.squeeze().shape:
        if got.ndim < expected.ndim:
            return KEEPDIMS
        return "An axis of length 1 is left over. The last reduction needs no keepdims."
    if sorted(got.shape) == sorted(expected.shape):
        return "The axes are in the wrong order: it is transposed."
    if got.ndim > expected.ndim:
        return "A reduction is missing, or broadcasting has added an axis, as [n, 1] - [n] does."
    return "Check each reduction's axis, and each window's padding and stride."


def _from_factor(factor: float) -> str:
    size = abs(factor)
    times = max(size, 1 / size)
    if times < 1.5 or abs(times - round(times)) > 1e-3:
        return f"Every value is {factor:.4g} times the right one. Check what you divide by."
    direction, slip = ("small", "a mean for a sum") if size < 1 else ("large", "a sum for a mean")
    sign = " The sign is wrong too." if factor < 0 else ""
    return f"Every value is {round(times)} times too {direction}. Did you take {slip}?{sign}"


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and bool(np.abs(a - b).max() <= 1e-4 * np.abs(b).max())
