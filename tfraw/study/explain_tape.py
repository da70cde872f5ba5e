"""A tiny network on the NumPy tape, forward and back, with every number."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfraw import reference
from tfraw.reference import tape as tapes
from tfraw.reference.tape import Tape, Tensor

ABOUT = "What GradientTape does: record each op, then replay the record backwards."


@dataclass(frozen=True)
class Walk:
    given: list[str]
    forward: list[str]
    backward: list[str]
    source: str

    def __str__(self) -> str:
        sections = {
            f"tape: {ABOUT}": self.given,
            "Forward: each op is recorded": self.forward,
            "Backward, from dloss = 1: x is used twice, so its shares add up": self.backward,
            "In NumPy": self.source.splitlines(),
        }
        return "\n\n".join(
            "\n".join([title, "", *(f"    {line}".rstrip() for line in lines)])
            for title, lines in sections.items()
        )

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def walk() -> Walk:
    """One residual layer and a squared error."""
    arrays = [[1.0, 2.0]], [[1.0, -1.0], [0.5, 0.0]], [0.0, 0.5], [[1.0, 1.0]]
    x, kernel, bias, target = (Tensor(np.array(each)) for each in arrays)
    tape = Tape()
    z = tape.apply(reference.dense, x, kernel, bias)
    h = tape.apply(reference.relu, z)
    y = tape.apply(tapes.add, x, h)
    loss = tape.apply(reference.mean_squared_error, y, target)

    given = {x: "x", kernel: "kernel", bias: "bias", target: "target"}
    names = {**given, z: "z", h: "h", y: "y", loss: "loss"}
    forward = []
    for record in tape.records:
        inputs, (output,) = ", ".join(names[x] for x in record.inputs.values()), record.outputs
        forward.append(f"{names[output]} = {record.op}({inputs}) = {_numbers(output.value)}")
    backward = [
        f"{record.op:>18}: d{names[used]} += {_numbers(share)}"
        + f", which makes {_numbers(total)}" * (not np.array_equal(share, total))
        for record, used, share, total in tape.replay(loss)
    ]
    values = [f"{name} = {_numbers(each.value)}" for each, name in given.items()]
    return Walk(values, forward, backward, inspect.getsource(Tape))


def _numbers(values: Any) -> str:
    return str((np.squeeze(values) + 0.0).round(4).tolist())
