"""Turn Ctrl-C and SIGTERM into a request that the loop can honour between steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferred() -> Iterator[list[int]]:
    """A list that the first such signal is added to. A second Ctrl-C interrupts as usual."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # only it may handle signals
        yield received
        return

    def note(number: int, _: Any) -> None:
        if signal.SIGINT in received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
