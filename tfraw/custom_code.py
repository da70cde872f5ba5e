"""Run a user's Python file, and report what its code raises."""

import importlib.util
import inspect
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfraw.errors import TfrawError, unknown

# Code in these folders is not the user's.
LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    f"{Path(__file__).parent}{os.sep}",
)


def load_from_file(name: str, flag: str = "model") -> Callable[..., Any]:
    """Run the file of `my_net.py:MyNet`, and return the class, or the function, of that name."""
    file, _, class_name = name.rpartition(":")
    path = Path(os.path.expanduser(file)).resolve()
    if not path.is_file():
        raise TfrawError(f"there is no file {file or name}; `{flag}` takes FILE.py:NAME")
    spec = importlib.util.spec_from_file_location(f"tfraw_custom_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise TfrawError(f"{file} is not a Python source file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:  # so that the file can import its neighbours
        sys.path.append(str(path.parent))
    with blamed_on(f"running {file}"):
        spec.loader.exec_module(module)
    if not callable(found := getattr(module, class_name, None)):
        classes = [key for key, value in vars(module).items() if inspect.isclass(value)]
        raise unknown(f"class in {file}:", class_name, classes)
    return found


@contextmanager
def blamed_on(doing: str) -> Iterator[None]:
    """Turn whatever a user's code raises into one message that names the line."""
    try:
        yield
    except TfrawError:
        raise
    except Exception as error:
        frames: list[Any] = traceback.extract_tb(error.__traceback__)
        if hasattr(error, "ag_error_metadata"):  # AutoGraph ran a rewritten copy of the code
            frames = error.ag_error_metadata.translated_stack[::-1]
        own = [f for f in frames if not f.filename.startswith((*LIBRARIES, "<"))]
        where = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise TfrawError(f"{doing} failed{where}", f"{type(error).__name__}: {error}") from error
