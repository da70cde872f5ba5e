"""NumPy's .npz archives. Nothing is ever unpickled."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from tfraw.data import splitting
from tfraw.data.dataset import Examples, Request, Source
from tfraw.data.readers import arrays, binary, labels
from tfraw.errors import TfrawError, listed

_ROLES = {
    **dict.fromkeys(("x", "image", "images", "inputs", "data", "features", "texts"), "inputs"),
    **dict.fromkeys(("y", "label", "labels", "target", "targets"), "labels"),
}
_UNNAMED = {"arr_0": "x", "arr_1": "y"}  # what np.savez(file, images, labels) calls them


def read(path: Path, request: Request) -> Source:
    with binary.unpacking(path), zipfile.ZipFile(path) as archive:
        members = {}
        for member in archive.namelist():
            key = member.removesuffix(".npy").lower()
            words = re.split(r"[-_ ]", _UNNAMED.get(key, key))
            roles = [_ROLES[word] for word in words if word in _ROLES]
            others = [word for word in words if word not in _ROLES] or ["train"]
            named = list(map(splitting.split_named, others))
            if len(roles) == len(named) == 1 and named[0]:
                members[named[0], roles[0]] = member
        names = sorted({"train", *(name for name, _ in members)})
        if any((name, role) not in members for name in names for role in ("inputs", "labels")):
            keys = listed(member.removesuffix(".npy") for member in archive.namelist())
            raise TfrawError(
                f"{path} has the keys {keys}; expected x_train, y_train, x_test and y_test, or "
                "images and labels"
            )
        splits = {}
        for name in names:
            y = labels.read(_read_member(archive, members[name, "labels"]), request)
            keep = splitting.kept(y, request.settings)
            inputs = _read_member(archive, members[name, "inputs"], keep)
            splits[name] = Examples(inputs, y[keep])
    return arrays.as_source(splits, request)


def _read_member(archive: zipfile.ZipFile, member: str, keep: np.ndarray | None = None) -> Any:
    name = f"{member.removesuffix('.npy')} in {archive.filename}"
    stored, path = archive.getinfo(member).compress_size, Path(str(archive.filename))
    with archive.open(member) as stream:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
        if dtype.hasobject:
            raise TfrawError(
                f"{name} holds pickled Python objects, which can run code; "
                "save it as numbers, or with .astype(str)"
            )
        if not is_fortran:
            return binary.read_array(stream, name, stored, shape, dtype, path, keep)
        array = np.asarray(binary.read_array(stream, name, stored, shape[::-1], dtype, path)).T
        return array[keep] if keep is not None and len(keep) == len(array) else array
