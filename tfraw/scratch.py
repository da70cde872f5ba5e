"""A folder with a harmless name, for the files that TensorFlow reads and writes.

TensorFlow takes a path for a glob pattern, so that `exp[2]` means `exp2`, and it cannot spell every
name. So it never sees a user's path: Python copies the files to and from a scratch folder.
"""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfraw.errors import TfrawError


@contextmanager
def folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tfraw-") as name:
        if re.search(r"[*?\[\\]", Path(name).as_posix()):
            raise TfrawError(
                f"TensorFlow would read the temporary folder {name} as a pattern; "
                "set TMPDIR to a folder with no * ? [ or \\ in its path"
            )
        yield Path(name)
