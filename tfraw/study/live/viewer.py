"""What the page shows of a run, for any one input. It reads the run, and never writes to it."""

import base64
import random
import re
from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec
import numpy as np
import tensorflow as tf

from tfraw import ops, scratch
from tfraw.config.settings import Settings
from tfraw.data.dataset import Feature, Preprocessing, Split
from tfraw.data.encoders import features, tokens
from tfraw.data.readers.tables.layout import MISSING
from tfraw.errors import TfrawError
from tfraw.inference.inputs import BLANK, Reader
from tfraw.inference.run import Run
from tfraw.study import record
from tfraw.study.live import arithmetic
from tfraw.study.reports import figures, findings
from tfraw.training import trained

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
Place = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]


@dataclass(frozen=True)
class Question:
    """One of the first four is the input."""

    image: str | None = None  # a file's bytes, in base 64
    text: str | None = None
    cells: list[str] | None = None
    row: Place | None = None  # of the validation examples
    target: Place | None = None  # a class, to see the gradients of its loss
    block: str | None = None  # of those that repeat, the one to show
    op: str = ""  # whose number to open: the one at `index`, or at a `point` of its image
    index: tuple[int, ...] = ()
    point: tuple[Fraction, Fraction] | None = None


class Viewer:
    def __init__(self, run: Run) -> None:
        self.run, self.data = run, run.preprocessing
        self.checkpoints = trained.checkpoints_of(run.folder, run.evaluator)
        self.saved_steps: list[int] = []
        # With AVX2, oneDNN can take hundreds of times longer over one image than over two.
        self.copies = 2 if self.data.kind == "pictures" else 1
        self.reader = Reader.of(self.data, Settings())
        self.examples: Split | None = None
        try:
            split = run.dataset().validation.sample(1000)
            self.examples = split.take(run.task.mask(run.task.final(split.targets))) or None
        except TfrawError:  # the page then takes only the user's own inputs
            pass
        specs = [run.network.input_spec(self.copies), *[tf.TensorSpec([], tf.int32)] * 2]
        self.record = record.recorder(run.network, _objective, specs, inside=findings.INNER)
        self.arithmetic = arithmetic.Arithmetic(run.network, self.copies)
        self._logits(self.data.dummy_inputs(1)[0])  # the first call of each is the slow one
        self.record(self.data.dummy_inputs(self.copies), 0, -1)

    def follow(self) -> None:
        """Take the run's newest weights."""
        if (steps := self.checkpoints.steps()) != self.saved_steps:
            self.run = replace(self.run, step=trained.restore(self.run.folder, self.checkpoints))
            self.saved_steps = steps

    def pick(self, is_mistake: bool) -> dict[str, Any]:
        """A validation example, and what fills the page's form with it."""
        if not (examples := self.examples):
            raise TfrawError("the run's data cannot be read, so there are no examples to pick")
        rows, task = list(range(len(examples))), self.run.task
        if is_mistake:
            outputs = task.final(self.run.evaluator.logits(examples.inputs)).astype(np.float64)
            predictions = np.asarray(task.postprocess(outputs))
            wrong = task.mistakes(predictions, task.final(examples.targets))
            if not (rows := wrong[:30].tolist()):
                raise TfrawError("it makes no mistake on these examples")
        inputs = examples.inputs[row := random.choice(rows)]
        if self.data.kind == "features":
            return {"row": row, "cells": [c for _, c, _ in features.decoded(inputs, self.data)]}
        return {"row": row, "text": "".join(findings.tokens_of(inputs, self.data))}

    def flow(self, question: Question) -> dict[str, Any]:
        """The prediction, and each op's output; or with a `target`, each op's gradient."""
        x, target = self._encoded(question), -1 if question.target is None else question.target
        if target >= len(self.data.classes):
            raise TfrawError(f"there is no class {target}")
        length = self._length(x)
        logits = self._logits(x)[None].astype(np.float64)
        predicted = np.asarray(self.run.task.postprocess(logits))[0]
        label = None
        if question.row is not None and self.examples:
            label = self.run.task.final(self.examples.targets)[question.row]
        recorded = self.record(self._batch(x, self.copies), (length or 1) - 1, target)
        outer = {n: each for n, each in recorded.items() if not re.search(findings.INNER, n)}
        example = findings.example_of(self.run, x, predicted, label)
        walkthrough = findings.walkthrough_of(
            example, predicted, outer, 0, self.copies, self.data, target >= 0, question.block
        )
        return {
            "walkthrough": walkthrough,
            "is_backwards": target >= 0,
            "gates": findings.gates_of(recorded, length),
            "attention": findings.attention_of(
                recorded, length, findings.folds_of(outer, question.block)
            ),
            "opens": self.arithmetic.kernels if target < 0 else (),
            "likeliest": np.argsort(-predicted, kind="stable")[:5].tolist(),
        }

    def open(self, question: Question) -> dict[str, Any]:
        """The arithmetic behind one number."""
        x, name, index = self._encoded(question), question.op, question.index
        if name == "softmax" and len(index) == 1 and 0 <= index[0] < len(self.data.classes):
            working = arithmetic.of_softmax(self._logits(x), index[0])
        else:
            if question.point and name in self.arithmetic.kernels:
                output = self.record(self._batch(x, self.copies), 0, -1)[name].output[0]
                index = figures.index_at(output[: self._length(x)].shape, *question.point)
            working = self.arithmetic.of(self._batch(x, self.copies), name, index)
        image = figures.of_pixels(x) if working.field and x.ndim == 3 else None
        return {"name": name, "index": list(index), "working": working, "image": image}

    def _length(self, x: np.ndarray) -> int | None:
        return max(1, len(findings.tokens_of(x, self.data))) if self.data.is_text else None

    def _batch(self, x: np.ndarray, copies: int) -> np.ndarray:
        return np.stack([tokens.padded(x, self.data)] * copies)

    def _logits(self, x: np.ndarray) -> np.ndarray:
        """As `predict` gets them. Two copies never make the evaluator pause to compile."""
        logits = self.run.evaluator.logits(self._batch(x, 2))[0]
        return logits[(self._length(x) or 1) - 1] if logits.ndim == 2 else logits

    def _encoded(self, question: Question) -> np.ndarray:
        data = self.data
        if question.row is not None and self.examples and question.row < len(self.examples):
            return self.examples.inputs[question.row]
        if question.text and data.is_text:
            return tokens.encode_text(question.text, data)
        if question.cells and data.kind == "features":
            return self._read(_as_row(question.cells, data), "")
        if question.image is not None:
            with scratch.folder() as folder:  # as a file, it meets all of `predict`'s checks
                (path := folder / "upload.png").write_bytes(base64.b64decode(question.image))
                return self._read(path, str(path))
        raise TfrawError("give it an input, or pick an example")

    def _read(self, given: Any, path: str) -> np.ndarray:
        item = next(self.reader.items(given))
        if item.problem == BLANK:
            raise TfrawError("the image is blank; draw a digit")
        if item.example is None:
            raise TfrawError(str(item.problem).replace(path or "the array", "the input"))
        return item.example


def _as_row(cells: list[str], data: Preprocessing) -> np.ndarray:
    """The form's cells. Only a run that was trained on a table can fill a missing value."""
    if not any(cell.strip() for cell in cells):
        raise TfrawError("fill in a cell, or pick an example")
    names = [name for name, *_ in features.decoded(np.zeros(data.shape), data)]
    kinds = data.features or [Feature()] * len(names)
    for name, cell, feature in zip(names, cells, kinds, strict=False):
        is_gap = data.features and cell.strip().lower() in MISSING
        if not (feature.categories or feature.is_date or is_gap or _NUMBER.fullmatch(cell.strip())):
            raise TfrawError(f"{name} is {cell[:40]!r}; expected a number, such as 44.5")
    return np.array(cells, object if data.features else np.float32)


def _objective(outputs: tf.Tensor, step: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """The loss if `target` were the label, or with none the top score."""
    last = outputs[:1, step] if len(outputs.shape) == 3 else outputs[:1]
    loss = ops.sparse_cross_entropy(last, tf.maximum(target, 0)[None])[0]
    return tf.where(target < 0, tf.reduce_max(last), loss)
