"""Copy a custom model, task or optimizer for a worker, and digest it, to notice an edit."""

import annotationlib
import hashlib
import io
import linecache
import marshal
import modulefinder
import os
import sys
import types
from pathlib import Path
from typing import Any

import cloudpickle

from tfraw.custom_code import LIBRARIES
from tfraw.errors import TfrawError


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, types.CodeType):  # cloudpickle drops the file, which AutoGraph reads
            return marshal.loads, (marshal.dumps(thing),)
        # It would also evaluate annotations, which may name what only a type checker imports.
        if isinstance(thing, annotationlib.ForwardRef):
            return str, (thing.__forward_arg__,)
        if isinstance(thing, types.FunctionType) and thing.__annotate__:
            evaluable = annotationlib.Format.FORWARDREF
            thing.__annotations__ = annotationlib.get_annotations(thing, format=evaluable)
        return super().reducer_override(thing)

    @classmethod
    def dumps(cls, thing: Any) -> bytes:
        try:
            cls(buffer := io.BytesIO()).dump(thing)
        except Exception as error:
            raise TfrawError(
                f"each trial needs a copy of your model or optimizer, and none can be made "
                f"({error}); pass its class, and let that make any such object in __init__"
            ) from error
        return buffer.getvalue()


def digest(thing: Any) -> str:
    """Of my_net.py:MyNet, a class, a function or a built module: its source and its values."""
    if isinstance(thing, str):
        thing = _sources(os.path.expanduser(thing.rpartition(":")[0]))
    return hashlib.sha256(_SourcePickler.dumps(thing)).hexdigest()[:16]


class _SourcePickler(Pickler):
    """Writes source files, where a pickle has bytecode or only a name. Nothing reads it back."""

    def reducer_override(self, thing: Any) -> Any:
        contents: Any
        if isinstance(thing, types.CodeType):  # its file, or its cell; piped-in code has neither
            unread = thing.co_code, list(map(_in_order, thing.co_consts)), thing.co_names
            contents = thing.co_qualname, linecache.getlines(thing.co_filename) or unread
        elif isinstance(thing, types.ModuleType):
            contents = thing.__name__, _sources(getattr(thing, "__file__", None))
        elif isinstance(thing, type | types.FunctionType) and thing is not list:
            if _is_importable(thing):
                contents = thing.__qualname__, sys.modules[thing.__module__]
            elif isinstance(thing, type):  # cloudpickle would give it a random identifier
                members = vars(thing).items()
                contents = thing.__bases__, [m for m in members if _is_written(*m)]
            else:
                return super().reducer_override(thing)
        elif hasattr(type(thing), "python_function"):  # a tf.function
            contents = thing.python_function
        else:
            return super().reducer_override(thing)
        return list, (), None, iter([contents])  # in this form, contents may refer to their owner


def _in_order(constant: Any) -> Any:
    """A set's own order changes from one process to the next."""
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _is_importable(thing: Any) -> bool:
    return thing.__module__ in sys.modules.keys() - {"__main__"} and "<" not in thing.__qualname__


def _is_written(name: str, member: Any) -> bool:
    """Whether a member of a class is the user's, and not Python's bookkeeping."""
    return not name.startswith("_") or (callable(member) and name != "__annotate_func__")


def _sources(file: str | None) -> list[bytes]:
    """A user's file, and those beside it that it imports."""
    if file is None or file.startswith(LIBRARIES):
        return []
    finder = modulefinder.ModuleFinder([os.path.dirname(file) or "."], excludes=["tfraw"])
    try:
        finder.run_script(file)
    except OSError, SyntaxError:  # training explains these
        return []
    files = (getattr(module, "__file__", None) for module in finder.modules.values())
    return [Path(file).read_bytes() for file in files if file]
