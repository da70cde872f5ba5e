"""The words of `layers`. Each is one entry: how it is written, its shape, and how it is built.

A rule gets the word's arguments as attributes of `w`, with `w.shape`, the shape of one input
example, and `w.features`, its last axis. A builder also gets `w.layers` and `w.ops`, which this
file must not import, and `w.weights`: the key, the type and any initializers.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfraw.errors import TfrawError

Shape = tuple[int, ...]  # of one example: the batch axis is left out
VECTOR, SEQUENCE, PICTURE = 1, 2, 3  # its number of axes
ACTIVATIONS = ("relu", "leaky_relu", "gelu", "sigmoid", "tanh")


@dataclass(frozen=True)
class Kind:
    example: str
    numbers: tuple[str, ...]  # that follow its name, with x between them
    shape: Callable[[Any], Shape]
    parameters: Callable[[Any], int]  # trainable
    build: Callable[[Any], Any]
    options: Mapping[str, Any] = field(default_factory=dict)  # with their defaults
    takes: tuple[int, ...] = (VECTOR, SEQUENCE, PICTURE)
    reshaped_by: str | None = None  # the word put in front of it for an input of more axes
    mixes_steps: bool = False  # of a sequence, and so would see its padding
    removes_steps: bool = False
    gates: int = 0  # of a recurrent layer
    suits_xla: bool = True  # oneDNN is faster at windows, and recurrent layers compile themselves


def _slide(w: Any, channels: int, dilation: int = 1) -> Shape:
    """What is left of a picture after sliding a window over it."""
    span, (height, width, _) = (w.size - 1) * dilation + 1, w.shape
    trimmed = span - 1 if w.padding == "VALID" else 0
    if trimmed >= min(height, width):
        raise TfrawError(
            f"a {span}x{span} window leaves less than one pixel of {height}x{width}; use a "
            "smaller window, pool less, or add :same"
        )
    return *(math.ceil((side - trimmed) / w.stride) for side in (height, width)), channels


def _same(w: Any) -> Shape:
    return tuple(w.shape)


def _in_heads(w: Any) -> Shape:
    if w.features % (2 * w.heads):  # rotary positions turn a head's features in pairs
        raise TfrawError(
            f"{w.heads} heads need a multiple of {2 * w.heads} features, not {w.features}"
        )
    return _same(w)


def _none(_: Any) -> int:
    return 0


def _op(name: str, shape: Callable[[Any], Shape] = _same, op: str = "", **traits: Any) -> Kind:
    """A word that is one op, with no numbers and no weights."""
    return Kind(name, (), shape, _none, lambda w: getattr(w.ops, op or name), **traits)


def _pool(example: str, op: str) -> Kind:
    return Kind(
        example,
        ("size",),
        shape=lambda w: _slide(w, w.features),
        parameters=_none,
        build=lambda w: w.layers.Lambda(
            getattr(w.ops, op), size=w.size, strides=w.stride, padding=w.padding
        ),
        options={"padding": "VALID", "stride": None},  # unset, the size
        takes=(PICTURE,),
        suits_xla=False,
    )


def _recurrent(example: str, layer: str, gates: int) -> Kind:
    return Kind(
        example,
        ("units",),
        shape=lambda w: (w.shape[0], w.units) if w.sequences else (w.units,),
        parameters=lambda w: (w.features + w.units + 1) * w.units * gates,
        build=lambda w: getattr(w.layers, layer)(
            w.features, w.units, return_sequences=w.sequences, **w.weights
        ),
        options={"sequences": False},
        takes=(SEQUENCE,),
        reshaped_by="rows",
        gates=gates,
        suits_xla=False,
    )


WEIGHTS = {"init": "glorot_uniform", "bias": 0.0}
KINDS = {
    "dense": Kind(
        "dense128",
        ("units",),
        shape=lambda w: (w.units,),
        parameters=lambda w: (w.features + 1) * w.units,
        build=lambda w: w.layers.Dense(w.features, w.units, **w.weights),
        options=WEIGHTS,
        takes=(VECTOR,),
        reshaped_by="flatten",
        mixes_steps=True,
        removes_steps=True,
    ),
    "conv": Kind(
        "conv32x3",
        ("filters", "size"),
        shape=lambda w: _slide(w, w.filters, w.dilation),
        parameters=lambda w: (w.size**2 * w.features + 1) * w.filters,
        build=lambda w: w.layers.Conv2D(
            *(w.features, w.filters, w.size),
            **{"strides": w.stride, "padding": w.padding, "dilations": w.dilation, **w.weights},
        ),
        options={"padding": "VALID", "stride": 1, "dilation": 1, **WEIGHTS},
        takes=(PICTURE,),
        suits_xla=False,
    ),
    "pool": _pool("pool2", "max_pool"),
    "avg_pool": _pool("avg_pool2", "average_pool"),
    "global_pool": _op(
        "global_pool",
        lambda w: (w.features,),
        "global_average_pool",
        takes=(PICTURE, SEQUENCE),
        removes_steps=True,
    ),
    "flatten": _op(
        "flatten", lambda w: (math.prod(w.shape),), mixes_steps=True, removes_steps=True
    ),
    "rows": Kind(
        "rows",
        (),
        shape=lambda w: (w.shape[0], w.shape[1] * w.features),
        parameters=_none,
        build=lambda w: w.ops.shapes.as_rows,
        takes=(PICTURE,),
    ),
    "dropout": Kind("dropout0.25", ("rate",), _same, _none, lambda w: w.layers.Dropout(w.rate)),
    "batch_norm": Kind(
        "batch_norm",
        (),
        shape=_same,
        parameters=lambda w: (w.center + w.scale) * w.features,
        build=lambda w: w.layers.BatchNorm(w.features, **w.arguments, **w.weights),
        options={"momentum": 0.99, "epsilon": 1e-3, "center": True, "scale": True},
        mixes_steps=True,
    ),
    "layer_norm": Kind(
        "layer_norm",
        (),
        shape=_same,
        parameters=lambda w: 2 * w.features,
        build=lambda w: w.layers.LayerNorm(w.features, w.weights["dtype"]),
    ),
    "antirectifier": _op("antirectifier", lambda w: (*w.shape[:-1], 2 * w.features)),
    **{name: _op(name) for name in ACTIVATIONS},
    "embedding": Kind(
        "embedding64",
        ("units",),
        shape=lambda w: (*w.shape, w.units),
        parameters=lambda w: w.vocabulary * w.units,
        build=lambda w: w.layers.Embedding(w.vocabulary, w.units, **w.weights),
    ),
    "lstm": _recurrent("lstm128", "LSTM", gates=4),
    "rnn": _recurrent("rnn128", "RNN", gates=1),
    "attention": Kind(
        "attention4",
        ("heads",),
        shape=_in_heads,
        parameters=lambda w: 4 * (w.features + 1) * w.features,
        build=lambda w: w.layers.Attention(w.features, w.heads, causal=w.causal, **w.weights),
        options={"causal": False},
        takes=(SEQUENCE,),
        reshaped_by="rows",
    ),
    "time_distributed": Kind(
        "time_distributed64",
        ("units",),
        shape=lambda w: (w.shape[0], w.units),
        parameters=lambda w: (w.features + 1) * w.units,
        build=lambda w: w.layers.TimeDistributed(w.layers.Dense(w.features, w.units, **w.weights)),
        options=WEIGHTS,
        takes=(SEQUENCE,),
        reshaped_by="rows",
    ),
}
