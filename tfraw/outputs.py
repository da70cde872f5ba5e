"""Files that a user asks for by name. Nothing is ever overwritten."""

import os
from pathlib import Path

from tfraw.errors import TfrawError


def new_file(name: str | os.PathLike[str]) -> Path:
    """The path, once it is known to be free and to lie in a folder."""
    path = Path(os.path.expanduser(name))
    if path.exists():
        raise TfrawError(
            f"{path} exists, and nothing is ever overwritten; remove it, or choose another name"
        )
    if not path.parent.is_dir():
        raise TfrawError(f"there is no folder {path.parent} to write {path.name} in; make it first")
    return path
