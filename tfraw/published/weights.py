"""Read safetensors into a model's variables. Neither may have a weight that the other lacks."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import tensorflow as tf

from tfraw.errors import TfrawError, listed
from tfraw.published import weight_names

_FLOATS = ("F64", "F32", "F16", "BF16")  # importing TensorFlow has taught NumPy the last
_LONG_AGO = 1e6  # batches; so that BatchNorm trusts its moving statistics


def load(architecture: str, files: list[Path], variables: Mapping[str, tf.Variable]) -> None:
    counters = [name for name in variables if name.endswith("/batches_seen")]
    sources = {n: weight_names.published(architecture, n) for n in variables if n not in counters}
    with contextlib.ExitStack() as stack:
        stored: dict[str, tuple[Any, str]] = {}  # by short name, the file and the name in it
        for path in files:
            try:
                file = stack.enter_context(safetensors.safe_open(path, "numpy"))
            except safetensors.SafetensorError as error:
                raise TfrawError(f"{path} is damaged, or is not safetensors", str(error)) from None
            stored |= {weight_names.PREFIX.sub("", key): (file, key) for key in file.keys()}  # noqa: SIM118

        needed = [source.name for source in sources.values()]
        if missing := [name for name in needed if name not in stored]:
            raise TfrawError(
                f"weights that config.json calls for are missing: {listed(missing, 5)}"
            )
        for name, source in sources.items():
            value = _read(*stored.pop(source.name))
            if source.axes and value.ndim == len(source.axes):
                value = value.transpose(source.axes)
            if value.shape != (shape := tuple(variables[name].shape)):
                raise TfrawError(
                    f"{source.name} does not fit config.json: it gives {name} the shape "
                    f"{list(value.shape)}, not {list(shape)}"
                )
            variables[name].assign(value)
        if (copy := stored.get(weight_names.TIED_COPY)) and np.array_equal(
            _read(*copy), variables.get("token_embedding", ())
        ):
            del stored[weight_names.TIED_COPY]
    if left := [name for name in stored if not weight_names.BUFFERS.search(name)]:
        raise TfrawError(
            f"weights are left over, which config.json has no place for: {listed(left, 5)}"
        )
    for name in counters:
        variables[name].assign(_LONG_AGO)


def _read(file: Any, key: str) -> np.ndarray:
    if (dtype := file.get_slice(key).get_dtype()) not in _FLOATS:
        raise TfrawError(f"{key} is stored as {dtype}; tfraw reads {listed(_FLOATS)}")
    value = file.get_tensor(key).astype(np.float32, copy=False)
    if not np.isfinite(value).all():
        raise TfrawError(f"{key} holds a NaN or an infinity")
    return value
