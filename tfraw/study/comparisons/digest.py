"""A digest of a user's model or optimizer, which changes whenever its code or its weights do."""

import dis
import hashlib
import io
import modulefinder
import os
import pickle
import sys
import sysconfig
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfraw.errors import TfrawError

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@contextmanager
def copying() -> Iterator[None]:
    """Explain why a user's object cannot be pickled."""
    try:
        yield
    except Exception as error:
        raise TfrawError(
            f"each trial needs a copy of your model or optimizer, and none can be made ({error}); "
            "pass its class, and let that make any such object in __init__"
        ) from error


def of(thing: Any) -> str:
    """`thing` is my_net.py:MyNet, a class, a function or a built module."""
    if isinstance(thing, str):  # the file, and those beside it that it imports
        path = Path(os.path.expanduser(thing.rpartition(":")[0]))
        finder = modulefinder.ModuleFinder([str(path.parent)], excludes=["tfraw"])
        try:
            finder.run_script(str(path))
        except OSError, SyntaxError:  # training explains these
            return ""
        files = (getattr(module, "__file__", None) for module in finder.modules.values())
        thing = [Path(file).read_bytes() for file in files if file]
    with copying():
        _CodePickler(buffer := io.BytesIO()).dump(thing)
    return hashlib.sha256(buffer.getvalue()).hexdigest()[:16]


class _CodePickler(pickle.Pickler):
    """Writes the contents of a user's class or function in place of its name. Nothing reads it."""

    def reducer_override(self, thing: Any) -> Any:
        contents: Any
        if isinstance(thing, types.CodeType):
            contents = thing.co_code, thing.co_consts, thing.co_names
        elif isinstance(thing, types.ModuleType):
            file = getattr(thing, "__file__", None)
            contents = Path(file).read_bytes() if file and _is_users(thing) else thing.__name__
        elif isinstance(thing, type | types.FunctionType) and _is_users(_module_of(thing)):
            contents = _contents(thing)
        elif isinstance(thing, types.FunctionType) and "<" in thing.__qualname__:
            contents = thing.__qualname__, _enclosed(thing)
        elif isinstance(thing, property):
            contents = thing.fget
        elif not isinstance(thing, type) and hasattr(type(thing), "python_function"):  # tf.function
            contents = thing.python_function
        elif isinstance(thing, staticmethod | classmethod):
            contents = thing.__func__
        else:
            return NotImplemented
        return list, (), None, iter([contents])  # in this form, contents may refer to their owner


def _contents(thing: Any) -> Any:
    if isinstance(thing, type):
        members = vars(thing).items()
        return thing.__bases__, [(n, v) for n, v in members if n[0] != "_" or callable(v)]
    used = [thing.__globals__.get(name) for name in _names(thing.__code__)]
    return thing.__code__, thing.__defaults__, thing.__kwdefaults__, _enclosed(thing), used


def _enclosed(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _names(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    own = (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    return [*own, *(name for each in inner for name in _names(each))]


def _module_of(thing: Any) -> types.ModuleType | None:
    return sys.modules.get(thing.__module__)


def _is_users(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return bool(file) and not str(file).startswith((*_INSTALLED, str(Path(__file__).parents[2])))
