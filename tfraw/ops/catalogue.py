"""Every op, with its equation, its NumPy reference and a tiny example.

The op tests, the exercises and `explain` all read this list.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfraw import ops, reference
from tfraw.ops import Key


@dataclass(frozen=True)
class Entry:
    """One op. `example` holds arguments by name: arrays are its inputs, the rest its options."""

    name: str
    function: Callable[..., Any]
    reference: Callable[..., Any]
    example: Mapping[str, Any]
    differentiable: tuple[str, ...]  # the inputs that get a gradient
    outputs: tuple[str, ...] = ("y",)
    statistics: tuple[str, ...] = ()  # the last outputs, if they carry no gradient

    @property
    def about(self) -> str:
        return self._paragraphs[0]

    @property
    def equation(self) -> str:
        """The second paragraph of the op's docstring."""
        return textwrap.dedent(self._paragraphs[1])

    @property
    def _paragraphs(self) -> list[str]:
        return (inspect.getdoc(self.function) or "").split("\n\n")

    def run_reference(self, arguments: Mapping[str, Any]) -> Any:
        """Its `(output, backward)`. An op among the arguments is replaced by its own reference."""
        references = {
            name: getattr(reference, value.__name__)
            for name, value in arguments.items()
            if callable(value)
        }
        return self.reference(**{**arguments, **references})


CATALOGUE: dict[str, Entry] = {}


def _add(
    function: Callable[..., Any],
    /,
    differentiable: str,
    outputs: str = "y",
    statistics: str = "",
    **example: Any,
) -> None:
    names = (tuple(words.split()) for words in (differentiable, outputs, statistics))
    name = function.__name__
    CATALOGUE[name] = Entry(name, function, getattr(reference, name), example, *names)


def _real(*rows: Any) -> np.ndarray:
    return np.array(rows, dtype=np.float64)


def _image(*rows: list[float]) -> np.ndarray:
    return _real(*rows)[None, :, :, None]


_ROW = _real([-2, -0.5, 1, 3])
_LOGITS, _LABELS = _real([2, 1, 0], [0, 3, 1]), np.array([0, 2])
_IMAGE = _image([1, 5, 2, 0], [3, 4, 8, 6])
_BATCH, _GAMMA, _BETA = _real([1, 10], [2, 30], [6, 20]), _real(1, 2), _real(0, 5)
_PAIRS = _real([[1, 0], [0, 1], [1, 1]])
_SEQUENCE, _ZERO = _real([[1], [2], [-1]]), _real([0])

_add(
    ops.dense,
    "x kernel bias",
    x=_real([1, 2]),
    kernel=_real([1, 0, -1], [2, 1, 3]),
    bias=_real(0.5, 0, 1),
)
_add(
    ops.conv2d,
    "x kernel bias",
    x=_image([1, 2, 0], [3, 1, 2], [0, 4, 1]),
    kernel=_real([1, 2], [0, -1])[:, :, None, None],
    bias=_real(0.5),
    padding="VALID",
)
_add(
    ops.conv2d_transpose,
    "x kernel bias",
    x=_image([1, 2], [3, 0]),
    kernel=_real([1, 2], [0, -1])[:, :, None, None],
    bias=_real(0.5),
    strides=2,
)
_add(ops.max_pool, "x", x=_IMAGE, size=2)
_add(ops.average_pool, "x", x=_IMAGE, size=2)
_add(ops.global_average_pool, "x", x=_IMAGE)
_add(ops.flatten, "x", x=_IMAGE)
for _activation in (ops.relu, ops.leaky_relu, ops.gelu, ops.sigmoid, ops.tanh, ops.antirectifier):
    _add(_activation, "x", x=_ROW)
_add(ops.silu, "x", x=_ROW)
_add(ops.softmax, "logits", logits=_LOGITS)
_add(ops.categorical_cross_entropy, "logits targets", logits=_LOGITS, targets=np.eye(3)[_LABELS])
_add(ops.sparse_cross_entropy, "logits", logits=_LOGITS, labels=_LABELS)
_add(ops.binary_cross_entropy, "logits targets", logits=_ROW, targets=_real([0, 1, 1, 0]))
_add(ops.mean_squared_error, "predictions targets", predictions=_ROW, targets=_real([0, 1, 1, 0]))
_add(ops.correct, "", logits=_LOGITS, labels=_LABELS)
_add(ops.accuracy, "", logits=_LOGITS, labels=_LABELS)
_add(ops.l1_penalty, "weights", weights=_ROW, strength=0.1)
_add(ops.l2_penalty, "weights", weights=_ROW, strength=0.1)
_add(ops.batch_norm, "x gamma beta", statistics="mean variance", x=_BATCH, gamma=_GAMMA, beta=_BETA)
_add(
    ops.normalize,
    "x mean variance gamma beta",
    x=_BATCH,
    mean=_real(2, 20),
    variance=_real(4, 100),
    gamma=_GAMMA,
    beta=_BETA,
)
_add(ops.layer_norm, "x gamma beta", x=_BATCH.T, gamma=_real(1, 2, 1), beta=_real(0, 5, 0))
_add(ops.rms_norm, "x gamma", x=_real([3, 4], [1, -7]), gamma=_GAMMA)
_add(
    ops.group_norm,
    "x gamma beta",
    x=_real([[1, 10], [2, 30], [6, 20]]),
    gamma=_GAMMA,
    beta=_BETA,
    groups=2,
)
_add(ops.noise, "", shape=[1, 4], key=Key(seed=1))
_add(ops.normal, "", shape=[1, 4], key=Key(seed=1))
_add(ops.dropout, "x", x=_ROW, rate=0.5, key=Key(seed=1))
_add(ops.warp, "x", x=_IMAGE, transforms=_real([[1, 0, 0], [0, 1, 0.5]]))
_add(ops.augment, "x", x=_IMAGE, key=Key(seed=1), shift=1.0)
_add(ops.embedding, "table", ids=np.array([[2, 0, 2]]), table=_real([1, 2], [3, 4], [5, 6]))
_add(ops.time_distributed, "x", x=_real([[1, 2], [3, 0]]), function=ops.softmax)
_add(ops.lstm_cell, "gates cell", "hidden cell", gates=_real([0, 2, 1, -1]), cell=_real([0.5]))
_add(
    ops.lstm,
    "x kernel recurrent_kernel bias hidden cell",
    "outputs hidden cell",
    x=_SEQUENCE,
    kernel=_real([0.5, -0.5, 1, 0.5]),
    recurrent_kernel=_real([0.1, 0.2, 0.3, 0.4]),
    bias=_real(0, 1, 0, 0),
    hidden=_ZERO,
    cell=_ZERO,
)
_add(ops.gru_cell, "gates hidden", gates=_real([0, 2, 1, -1]), hidden=_real([0.5]))
_add(
    ops.gru,
    "x kernel recurrent_kernel bias hidden",
    "outputs hidden",
    x=_SEQUENCE,
    kernel=_real([0.5, -0.5, 1]),
    recurrent_kernel=_real([0.1, 0.2, 0.3]),
    bias=_real(0, 1, 0, 0),
    hidden=_ZERO,
)
_add(
    ops.rnn,
    "x kernel recurrent_kernel bias hidden",
    "outputs hidden",
    x=_SEQUENCE,
    kernel=_real([0.5]),
    recurrent_kernel=_real([0.8]),
    bias=_real(0.1),
    hidden=_ZERO,
)
_add(
    ops.attention,
    "queries keys values",
    queries=_PAIRS,
    keys=_PAIRS,
    values=10 * _PAIRS,
    causal=True,
)
_add(ops.rotary, "x", x=_PAIRS)
