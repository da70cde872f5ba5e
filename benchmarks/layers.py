"""The layers of a workload and their shapes, for the peers, whose processes load no TensorFlow.

tfraw's own benchmark asserts that its network has as many parameters as these.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

from tfraw.config.settings import Settings
from tfraw.data.dataset import Preprocessing

type Shape = tuple[int, ...]

_NUMBERS = {"conv": ("filters", "size"), "pool": ("size",), "dropout": ("rate",)}


@dataclass(frozen=True)
class Layer:
    kind: str
    arguments: dict[str, Any]
    input_shape: Shape
    output_shape: Shape

    @property
    def parameters(self) -> int:
        inputs, outputs, given = self.input_shape[-1], self.output_shape[-1], self.arguments
        return {
            "dense": (inputs + 1) * outputs,
            "time_distributed": (inputs + 1) * outputs,
            "conv": (given.get("size", 0) ** 2 * inputs + 1) * outputs,
            "batch_norm": 2 * outputs,
            "embedding": given["vocabulary"] * outputs,
            "lstm": 4 * (inputs + outputs + 1) * outputs,
        }.get(self.kind, 0)

    @property
    def multiplications(self) -> int:
        """For one example, about: each weight is used once at each pixel or position."""
        places = self.input_shape[:1] if self.kind == "lstm" else self.output_shape[:-1]
        return 0 if self.kind == "embedding" else self.parameters * math.prod(places)


def layers_of(settings: Settings, data: Preprocessing) -> list[Layer]:
    """Of any model but `gpt`, which each peer writes out."""
    *time, outputs = data.task.output_shape
    convolutions = [f"conv{filters}x5:same,relu,pool2:same" for filters in settings.filters or ()]
    hidden = [f"dense{settings.hidden},relu"] if settings.hidden else []
    texts = [settings.layers] if settings.layers else convolutions + hidden
    layers: list[Layer] = []
    for spec in ",".join([*texts, f"{'time_distributed' if time else 'dense'}{outputs}"]).split(
        ","
    ):
        kind, given = read(spec)
        given |= {"vocabulary": len(data.vocabulary), "sequences": bool(time)}
        shape = layers[-1].output_shape if layers else data.shape
        if len(shape) == 3 and (reshape := {"dense": "flatten", "lstm": "rows"}.get(kind)):
            layers.append(Layer(reshape, given, shape, shape := _shape(reshape, given, shape)))
        layers.append(Layer(kind, given, shape, _shape(kind, given, shape)))
    return layers


def read(spec: str) -> tuple[str, dict[str, Any]]:
    kind, numbers = re.match(r"([a-z_]+)([\d.x]*)", spec).groups()
    values = [float(n) if "." in n else int(n) for n in numbers.split("x") if n]
    given = dict(zip(_NUMBERS.get(kind, ("units",)), values, strict=False))
    stride = re.search(r":stride=(\d+)", spec)
    given["stride"] = int(stride[1]) if stride else given["size"] if kind == "pool" else 1
    return kind, given | {"padding": "SAME" if ":same" in spec else "VALID", "epsilon": 1e-3}


def _shape(kind: str, given: dict[str, Any], shape: Shape) -> Shape:
    match kind:
        case "conv" | "pool":
            trimmed = given["size"] - 1 if given["padding"] == "VALID" else 0
            sides = (math.ceil((side - trimmed) / given["stride"]) for side in shape[:2])
            return *sides, given.get("filters", shape[2])
        case "dense" | "time_distributed":
            return *shape[:-1], given["units"]
        case "embedding":
            return *shape, given["units"]
        case "lstm":
            return (shape[0], given["units"]) if given["sequences"] else (given["units"],)
        case "flatten":
            return (math.prod(shape),)
        case "rows":
            return shape[0], shape[1] * shape[2]
        case "global_pool":
            return shape[-1:]
        case "antirectifier":
            return (2 * shape[0],)
    return shape
