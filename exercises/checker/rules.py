"""Notice when a solution calls something that does the exercise for it."""

import re
import sys
import traceback
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

# Each pattern is for the place where a function is defined, so another name for it changes nothing.
LIBRARIES = {
    "tfraw's own code": r"tfraw\.",
    "Keras": r"(tf_)?keras\.",
    "TensorFlow": r"tensorflow\.python\.(ops\.|eager\.backprop\.)",
    "tf.nn": r"tensorflow\.python\.ops\.(gen_)?nn_(ops|impl)\.",
    "a ready-made optimizer": r"tensorflow\..*(\.training\.adam\.|apply_adam)",
}
ALWAYS = ("tfraw's own code", "Keras")


class Forbidden(Exception):
    def __init__(self, library: str, stack: traceback.StackSummary) -> None:
        super().__init__(f"This calls {library}, which the exercise forbids. Write that part out.")
        self.stack = stack


def guarded(function: Callable[..., Any], forbidden: Sequence[str]) -> Callable[..., Any]:
    """The same function, but it raises `Forbidden` if it has called one of these libraries."""
    patterns = {library: re.compile(LIBRARIES[library]) for library in (*ALWAYS, *forbidden)}

    def call(*args: Any, **kwargs: Any) -> Any:
        calls: list[Forbidden] = []

        def watch(frame: FrameType, event: str, _: Any) -> None:
            if event == "call" and not calls:
                name = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
                for library, pattern in patterns.items():
                    if pattern.match(name):
                        calls.append(Forbidden(library, traceback.extract_stack(frame)))

        previous = sys.getprofile()
        sys.setprofile(watch)  # Python now tells `watch` of every call
        try:
            result = function(*args, **kwargs)
        except Exception:
            if not calls:  # a forbidden call matters more than the error that follows it
                raise
        finally:
            sys.setprofile(previous)
        if calls:
            raise calls[0]
        return result

    return call
