"""What the report learns by running a trained network on its validation examples."""

import math
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfraw.data.dataset import PADDING, Preprocessing, Split
from tfraw.data.encoders import features
from tfraw.inference.run import Run
from tfraw.study import folding
from tfraw.study.loaded_model import LoadedModel
from tfraw.study.record import Recorded, record_batch
from tfraw.study.reports import figures

_SHOWN, _FOLLOWED, _RECORDED, _COLUMNS = 12, 8, 200, 40
_MOST_OPS, _MOST_ATTENTIONS = 100, 6
_GATES = ("input_gate", "forget_gate", "output_gate", "update_gate", "reset_gate")
INNER = rf"unroll/(gates(_\d+)?|(lstm|gru)_cell(_\d+)?/({'|'.join(_GATES)}))$|/weights$"
_CAN_STALL = ("relu", "sigmoid", "tanh")
_UNSHOWN = ("scaling", "flatten", "Reshape")


@dataclass(frozen=True)
class Example:
    image: str | None
    tokens: list[str]
    cells: dict[str, str]  # of a row of features
    label: str
    guess: str
    probability: float | None
    reconstruction: str | None


class OpOutput(NamedTuple):
    name: str
    shape: list[int]
    image: str
    fold: folding.Fold | None  # if the row stands for repeated blocks, and shows the last output


@dataclass(frozen=True)
class Walkthrough:
    """One example, followed through the network."""

    example: Example
    op_outputs: list[OpOutput]
    probabilities: list[tuple[str, float]]
    saliency_image: str | None
    saliency: list[tuple[str, float]]  # of tokens or features, from 0 to 1


@dataclass(frozen=True)
class Health:
    name: str
    units: int
    dead: int | None  # never positive, for a ReLU
    saturated: int | None  # nearly always on a flat end, for a sigmoid or tanh


@dataclass(frozen=True)
class Findings:
    examples: int
    recorded: int
    predictions: list[Example]
    mistakes: list[Example]
    walkthroughs: list[Walkthrough]
    health: list[Health]
    gates: list[tuple[str, str]]  # a gate's name and its image
    through_time: str | None
    attention: list[tuple[str, list[str]]]  # a layer's name, and an image for each head
    code_map: str | None


def find(run: Run, split: Split) -> Findings:
    data, task = run.preprocessing, run.task
    split = split.sample(
        min(5000, 1 + 20_000_000 // max(math.prod(task.output_shape), math.prod(data.shape)))
    )
    split = split.take(task.mask(task.final(split.targets))) or split  # all may end in padding
    outputs, targets = task.final(run.evaluator.logits(split.inputs)), task.final(split.targets)
    predictions = np.asarray(task.postprocess(outputs.astype(np.float64)))
    wrong = task.mistakes(predictions, targets).tolist()
    typical = np.random.default_rng(0).permutation(len(split)).tolist()
    followed = list(dict.fromkeys([*typical[: _FOLLOWED - len(wrong[:3])], *wrong[:3]]))

    def example(row: int) -> Example:
        return example_of(run, split.inputs[row], predictions[row], targets[row])

    is_images = data.kind == "pictures"
    fitting = 160_000 // split.inputs[0].size if is_images else 2 * run.settings.batch_size
    count = max(len(followed), min(_RECORDED, fitting))
    batch = split.inputs[list(dict.fromkeys([*followed, *typical]))[:count] or [0]]
    recorded = record_batch(LoadedModel(run.network, run.dataset), batch, inside=INNER)
    outer = {name: each for name, each in recorded.items() if not re.search(INNER, name)}
    lengths = np.count_nonzero(batch, axis=1) if data.kind == "words" else None
    first_length = None if lengths is None else max(1, lengths[0])
    return Findings(
        examples=len(split),
        recorded=len(batch),
        predictions=[example(row) for row in typical[:_SHOWN]],
        mistakes=[example(row) for row in wrong[:_SHOWN]],
        walkthroughs=[
            walkthrough_of(example(row), predictions[row], outer, index, len(batch), data)
            for index, row in enumerate(followed)
        ],
        health=[
            _health(name, each) for name, each in outer.items() if each.op.lower() in _CAN_STALL
        ],
        gates=gates_of(recorded, first_length),
        through_time=_through_time(_by_step(recorded, ("gates",), "gradient"), lengths),
        attention=attention_of(recorded, first_length),
        code_map=_code_map(outer, batch) if task.labels_are_inputs else None,
    )


def example_of(run: Run, inputs: np.ndarray, predicted: np.ndarray, target: Any = None) -> Example:
    data, task = run.preprocessing, run.task
    image = figures.of_pixels(inputs) if data.kind == "pictures" else None
    image = figures.of_image(figures.heat(inputs.T)) if data.kind == "sequences" else image
    cells = features.decoded(inputs, data)[:_COLUMNS] if data.kind == "features" else []
    tokens = [f"{name}={cell} " for name, cell, _ in cells] or tokens_of(inputs, data)
    drawn, said = task.image_of(predicted), task.prediction(predicted)
    guess = said.get("label") or ", ".join(f"{value:.4g}" for value in predicted if drawn is None)
    return Example(
        image,
        tokens,
        {name: cell for name, cell, _ in cells},
        "" if target is None else visible(task.text_of(target)),
        visible(guess),
        said.get("probability"),
        None if drawn is None else figures.of_pixels(drawn),
    )


def gates_of(recorded: dict[str, Recorded], length: int | None) -> list[tuple[str, str]]:
    """Of the batch's first example, up to its `length`."""
    gates = _by_step(recorded, _GATES, "output")
    return [(name, figures.gate(steps[0, :length])) for name, steps in gates.items()]


def attention_of(
    recorded: dict[str, Recorded], length: int | None, hidden: Container[str | None] = ()
) -> list[tuple[str, list[str]]]:
    """Of the layers outside the `hidden` blocks. Of many, a few from all along the network."""
    names = [
        name
        for name, each in recorded.items()
        if name.endswith("/weights") and each.output.ndim == 4
        if folding.block_of(name) not in hidden
    ]
    return [
        (
            name.removesuffix("/weights"),
            figures.heads(recorded[name].output[0, :, :length, :length]),
        )
        for name in names[:: math.ceil(len(names) / _MOST_ATTENTIONS) or 1]
    ]


def folds_of(recorded: dict[str, Recorded], shown: str | None) -> dict[str | None, folding.Fold]:
    forms = ((name, (each.op, each.output.shape)) for name, each in recorded.items())
    return folding.folds(forms, shown)


def tokens_of(inputs: np.ndarray, data: Preprocessing) -> list[str]:
    gap = " " * (data.kind == "words")
    tokens = [data.vocabulary[index] for index in inputs] if data.is_text else []
    return [token + gap for token in tokens if token != PADDING]


def visible(label: str) -> str:
    return label if (label.strip() or not label) and label.isprintable() else repr(label)


def walkthrough_of(
    example: Example,
    predicted: np.ndarray,
    recorded: dict[str, Recorded],
    row: int,
    batch: int,
    data: Preprocessing,
    backwards: bool = False,
    shown: str | None = None,
) -> Walkthrough:
    """Each op's output, or if `backwards` its gradient. Of repeated blocks, one is `shown`."""
    own = {
        name: each
        for name, each in recorded.items()
        if each.output.shape[:1] == (batch,) and each.output.ndim > 1
    }
    steps = max(1, len(example.tokens)) if data.is_text else None
    folds, rows = folds_of(own, shown), {}
    for name, each in own.items():
        fold = folds.get(folding.block_of(name))
        if each.op not in _UNSHOWN:
            rows[fold.name if fold else name] = (
                (each.gradient if backwards else each.output)[row],
                fold,
            )
    op_outputs = [
        OpOutput(name, list(x.shape), figures.activations(x[:steps] if x.ndim == 2 else x), fold)
        for name, (x, fold) in list(rows.items())[:_MOST_OPS]
    ]
    # The first op gives the scaled input, or the embedded tokens.
    first = next(iter(own.values()))
    gradient = np.abs(first.gradient[row])
    size = gradient if gradient.ndim == 1 else np.linalg.norm(gradient, axis=-1)
    if data.is_text:  # a token cannot change a little, so ask what fading it out would do
        size = np.abs(np.sum(first.gradient[row] * first.output[row], axis=-1))
    if data.kind == "features":  # a column of words is several inputs
        size = np.array([size[place].max() for *_, place in features.decoded(size, data)])
    size = gradient.T if data.kind == "sequences" else size
    image = figures.of_image(figures.heat(size)) if example.image else None
    shares = (size / (size.max() or 1)).tolist()
    saliency = list(zip(example.tokens, shares, strict=False))  # an image has no tokens
    chances = sorted(zip(data.classes, predicted.tolist(), strict=False), key=lambda pair: -pair[1])
    likeliest = [(visible(label), chance) for label, chance in chances[:5]]
    return Walkthrough(example, op_outputs, likeliest, image, saliency)


def _code_map(recorded: dict[str, Recorded], batch: np.ndarray) -> str | None:
    """The code is the output of the narrowest layer."""
    outputs = [each.output for each in recorded.values() if each.output.shape[:1] == (len(batch),)]
    codes = min(outputs, key=np.size).reshape(len(batch), -1)
    return figures.code_map(codes, batch) if min(codes.shape) > 1 else None


def _health(name: str, recorded: Recorded) -> Health:
    values = recorded.output.reshape(-1, recorded.output.shape[-1])  # [places, units]
    if recorded.op.lower() == "relu":
        return Health(name, values.shape[1], int(np.sum(values.max(0) <= 0)), None)
    centred = 2 * values - 1 if recorded.op.lower() == "sigmoid" else values
    share_flat = np.mean(np.abs(centred) > 0.98, axis=0)
    return Health(name, values.shape[1], None, int(np.sum(share_flat > 0.9)))


def _by_step(
    recorded: dict[str, Recorded], names: tuple[str, ...], field: str
) -> dict[str, np.ndarray]:
    """A recurrent layer's inner tensors of each name, as [batch, time, units]."""
    steps: dict[str, list[np.ndarray]] = {}
    for path, each in recorded.items():
        layer, found, rest = path.partition("/unroll/")
        name = re.sub(r"_\d+$", "", rest.rpartition("/")[2])
        if found and name in names:
            title = f"{layer.split('/')[0]} {name.replace('_', ' ')}"
            steps.setdefault(title, []).append(getattr(each, field))
    return {name: np.stack(values, axis=1) for name, values in steps.items()}


def _through_time(gradients: dict[str, np.ndarray], lengths: np.ndarray | None) -> str | None:
    series = {}
    for name, steps in gradients.items():
        sizes = np.linalg.norm(steps.astype(np.float64), axis=-1)  # [batch, time]
        ends = np.full(len(sizes), sizes.shape[1]) if lengths is None else lengths
        back = range(int(np.median(ends)))
        medians = [float(np.median(sizes[ends > k, ends[ends > k] - 1 - k])) for k in back]
        series[name.removesuffix(" gates")] = back, medians
    if not series:
        return None
    return figures.lines(series, "steps back from the end", "size of the gradient", log=True)
