"""The errors that a user can mend.

A message writes a setting as `steps` or `steps=100`, in backticks; the command line shows it as
a flag.
"""

import difflib
from collections.abc import Iterable


class TfrawError(ValueError):
    """A mistake in the settings, the data or the model. The message names the way out.

    A second argument quotes another library's error, which is shown as it is.
    """

    def __str__(self) -> str:
        return ": ".join(self.args)


class DamagedError(TfrawError):
    """A checkpoint cannot be read."""


class NotFiniteError(ArithmeticError):
    """The training loop met a NaN or an infinity. It becomes a `DivergedError`, with the cause."""


class DivergedError(TfrawError):
    """The loss or a weight stopped being a finite number."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped the work, and its state was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


class TfrawWarning(UserWarning):
    """Something that the user should know, though the work goes on."""


def unknown(what: str, name: str, known: Iterable[str]) -> TfrawError:
    """The error for a misspelt name: it offers the nearest right one, or lists them."""
    names = list(known)
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return TfrawError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    return TfrawError(f"unknown {what} {name!r}; expected one of: {listed(names, most=30)}")


def listed(names: Iterable[object], most: int = 10) -> str:
    """Names for a message, cut short when there are many."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more
