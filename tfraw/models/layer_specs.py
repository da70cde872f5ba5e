"""The layers that a stack's text can name, such as `conv32x3:same`. Each is one function.

A function's positional parameters are the numbers that follow its name, with x between them, and
its keyword parameters are its options.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from tfraw import layers, ops
from tfraw.errors import TfrawError
from tfraw.layers import initializers
from tfraw.ops.shapes import as_rows

VECTOR, SEQUENCE, IMAGE = 1, 2, 3  # the number of axes of one example


class Input(NamedTuple):
    """What a layer is built for."""

    shape: tuple[int, ...]  # of one example
    dtype: tf.DType
    key: ops.Key
    vocabulary: int

    @property
    def features(self) -> int:
        return self.shape[-1]


@dataclass(frozen=True)
class LayerType:
    example: str
    build: Callable[..., Any]
    takes: tuple[int, ...] = (VECTOR, SEQUENCE, IMAGE)
    reshaped_by: str | None = None  # the layer put in front of it for an input of more axes
    mixes_positions: bool = False  # of a sequence, and so would see its padding
    removes_positions: bool = False

    @property
    def numbers(self) -> list[str]:
        return inspect.getfullargspec(self.build).args[1:]

    @property
    def options(self) -> dict[str, Any]:
        """With their defaults."""
        return dict(self.build.__kwdefaults__ or {})


LAYER_TYPES: dict[str, LayerType] = {}


def _layer[Build: Callable[..., Any]](example: str, **traits: Any) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        LAYER_TYPES[re.split(r"\d", example)[0]] = LayerType(example, build, **traits)
        return build

    return register


def _op(name: str, function: Callable[..., tf.Tensor], **traits: Any) -> None:
    """A layer that is one op, with no numbers and no weights."""
    _layer(name, **traits)(lambda _: function)


_op("relu", ops.relu)
_op("leaky_relu", ops.leaky_relu)
_op("silu", ops.silu)
_op("sigmoid", ops.sigmoid)
_op("tanh", ops.tanh)
_op("antirectifier", ops.antirectifier)
_op("flatten", ops.flatten, mixes_positions=True, removes_positions=True)
_op("rows", as_rows, takes=(IMAGE,))
_op("global_pool", ops.global_average_pool, takes=(IMAGE, SEQUENCE), removes_positions=True)


@_layer("gelu")
def gelu(_: Input, *, approximate: bool = False) -> Any:
    return layers.Lambda(ops.gelu, approximate=approximate)


@_layer(
    "dense128", takes=(VECTOR,), reshaped_by="flatten", mixes_positions=True, removes_positions=True
)
def dense(x: Input, units: int, *, init: str = "glorot_uniform", bias: float | None = 0.0) -> Any:
    return layers.Dense(x.features, units, x.key, **_initializers(init, bias), dtype=x.dtype)


@_layer("time_distributed64", takes=(SEQUENCE,), reshaped_by="rows")
def time_distributed(
    x: Input, units: int, *, init: str = "glorot_uniform", bias: float | None = 0.0
) -> Any:
    return layers.TimeDistributed(dense(x, units, init=init, bias=bias))


@_layer("conv32x3", takes=(IMAGE,))
def conv(
    x: Input,
    filters: int,
    size: int,
    *,
    padding: str | int = "VALID",
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
    init: str = "glorot_uniform",
    bias: float | None = 0.0,
) -> Any:
    _require_room(x, (size - 1) * dilation + 1, padding)
    window: dict[str, Any] = {"strides": stride, "padding": padding, "dilations": dilation}
    weights = {"groups": groups, **_initializers(init, bias)}
    return layers.Conv2D(x.features, filters, size, x.key, **window, **weights, dtype=x.dtype)


@_layer("depthwise3", takes=(IMAGE,))
def depthwise(
    x: Input,
    size: int,
    *,
    padding: str | int = "VALID",
    stride: int = 1,
    init: str = "glorot_uniform",
    bias: float | None = 0.0,
) -> Any:
    options: dict[str, Any] = {"padding": padding, "stride": stride, "init": init, "bias": bias}
    return conv(x, x.features, size, groups=x.features, **options)


@_layer("conv_transpose32x4", takes=(IMAGE,))
def conv_transpose(
    x: Input,
    filters: int,
    size: int,
    *,
    padding: str | int = "VALID",
    stride: int = 1,
    init: str = "glorot_uniform",
    bias: float | None = 0.0,
) -> Any:
    if isinstance(padding, int) and (min(x.shape[:2]) - 1) * stride + size <= 2 * padding:
        raise TfrawError(f"a padding of {padding} would cut off the whole image; lower it")
    options = {"strides": stride, "padding": padding, **_initializers(init, bias)}
    return layers.Conv2DTranspose(x.features, filters, size, x.key, **options, dtype=x.dtype)


@_layer("pool2", takes=(IMAGE,))
def pool(x: Input, size: int, *, padding: str | int = "VALID", stride: int | None = None) -> Any:
    _require_room(x, size, padding)
    return layers.Lambda(ops.max_pool, size=size, strides=stride, padding=padding)


@_layer("avg_pool2", takes=(IMAGE,))
def avg_pool(
    x: Input, size: int, *, padding: str | int = "VALID", stride: int | None = None
) -> Any:
    _require_room(x, size, padding)
    return layers.Lambda(ops.average_pool, size=size, strides=stride, padding=padding)


@_layer("dropout0.25")
def dropout(_: Input, rate: float) -> Any:
    return layers.Dropout(rate)


@_layer("gaussian_noise0.1")
def gaussian_noise(_: Input, deviation: float) -> Any:
    return layers.GaussianNoise(deviation)


@_layer("batch_norm", mixes_positions=True)
def batch_norm(
    x: Input,
    *,
    momentum: float = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
) -> Any:
    return layers.BatchNorm(
        x.features, momentum=momentum, epsilon=epsilon, center=center, scale=scale, dtype=x.dtype
    )


@_layer("layer_norm")
def layer_norm(x: Input, *, center: bool = True) -> Any:
    return layers.LayerNorm(x.features, x.dtype, center=center)


@_layer("rms_norm")
def rms_norm(x: Input) -> Any:
    return layers.RMSNorm(x.features, x.dtype)


@_layer("group_norm8", mixes_positions=True)
def group_norm(x: Input, groups: int) -> Any:
    return layers.GroupNorm(x.features, groups, x.dtype)


@_layer("embedding64")
def embedding(x: Input, units: int) -> Any:
    return layers.Embedding(x.vocabulary, units, x.key, dtype=x.dtype)


@_layer("lstm128", takes=(SEQUENCE,), reshaped_by="rows")
def lstm(x: Input, units: int, *, sequences: bool = False) -> Any:
    return layers.LSTM(x.features, units, x.key, return_sequences=sequences, dtype=x.dtype)


@_layer("gru128", takes=(SEQUENCE,), reshaped_by="rows")
def gru(x: Input, units: int, *, sequences: bool = False) -> Any:
    return layers.GRU(x.features, units, x.key, return_sequences=sequences, dtype=x.dtype)


@_layer("rnn128", takes=(SEQUENCE,), reshaped_by="rows")
def rnn(x: Input, units: int, *, sequences: bool = False) -> Any:
    return layers.RNN(x.features, units, x.key, return_sequences=sequences, dtype=x.dtype)


@_layer("attention4", takes=(SEQUENCE,), reshaped_by="rows")
def attention(
    x: Input,
    heads: int,
    *,
    causal: bool = False,
    key_heads: int | None = None,
    rotary: bool = True,
    bias: float | None = 0.0,
) -> Any:
    if bias:
        raise TfrawError("attention's biases start at 0; bias=none leaves them out")
    options: dict[str, Any] = {"causal": causal, "key_heads": key_heads, "rotary": rotary}
    return layers.Attention(x.features, heads, x.key, **options, use_bias=bias == 0, dtype=x.dtype)


def _initializers(init: str, bias: float | None) -> dict[str, Any]:
    return {
        "initializer": getattr(initializers, init),
        "use_bias": bias is not None,
        "bias_initializer": initializers.constant(bias or 0.0),
    }


def _require_room(x: Input, span: int, padding: str | int) -> None:
    height, width, _ = x.shape
    added = 2 * padding if isinstance(padding, int) else 0
    if padding != "SAME" and span > min(height, width) + added:
        raise TfrawError(
            f"a {span}x{span} window leaves less than one pixel of {height}x{width}; use a "
            "smaller window, pool less, or add :same"
        )
