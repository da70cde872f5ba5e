"""PyTorch with channels last and fused optimizers, with and without `torch.compile`."""

import functools
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from benchmarks.layers import Layer
from benchmarks.peers import Ways, repeatedly
from benchmarks.peers.torch_parts import GPT, Muon
from benchmarks.workloads import BATCHES, Workload, prediction_batches


def trainers(work: Workload) -> Ways:
    torch.compiler.reset()
    settings = work.settings
    inputs, targets = (torch.from_numpy(array) for array in work.batches())
    targets = targets.long()
    rules = {
        "sgd": lambda weights: torch.optim.SGD(weights, settings.learning_rate, fused=True),
        "adam": lambda weights: torch.optim.Adam(weights, settings.learning_rate, fused=True),
        "adamw": lambda weights: torch.optim.AdamW(weights, settings.learning_rate, fused=True),
        "rmsprop": lambda weights: torch.optim.RMSprop(weights, settings.learning_rate, alpha=0.9),
        "muon": lambda weights: Muon(weights, settings, work.outputs),
    }
    for name, model in _models(work):
        optimizer = rules[settings.optimizer](model.parameters())

        def train(
            steps: int, model: nn.Module = model, optimizer: torch.optim.Optimizer = optimizer
        ) -> None:
            for step in range(steps):
                logits = model(inputs[step % BATCHES])
                functional.cross_entropy(
                    logits.flatten(0, -2), targets[step % BATCHES].flatten()
                ).backward()
                if settings.clip_norm:
                    nn.utils.clip_grad_norm_(model.parameters(), settings.clip_norm)
                optimizer.step()
                optimizer.zero_grad()

        yield name, train


def predictors(work: Workload, count: int) -> Ways:
    torch.compiler.reset()
    inputs = torch.from_numpy(work.examples(count)[0])

    @torch.no_grad()
    def predict(model: nn.Module, size: int) -> object:
        return [model(x).numpy() for x in inputs.split(size)]

    for size in prediction_batches(count):
        for name, model in _models(work):
            yield f"{name}, by {size}", repeatedly(functools.partial(predict, model.eval(), size))


def _models(work: Workload) -> list[tuple[str, nn.Module]]:
    kind = GPT if work.is_gpt else _InBfloat16 if work.is_bfloat16 else Network
    if any(layer.kind == "lstm" for layer in work.layers):  # `torch.compile` skips recurrent layers
        return [("eager", kind(work))]
    return [("eager", kind(work)), ("torch.compile", torch.compile(kind(work), dynamic=False))]


class _Function(nn.Module):
    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.forward = function


class Network(nn.Module):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        self.is_padded = work.dataset.preprocessing.kind == "words"
        self.sequences = [layer.arguments.get("sequences") for layer in work.layers]
        self.layers = nn.ModuleList(map(_layer, work.layers)).to(memory_format=torch.channels_last)
        weights = [
            w for name, w in self.named_parameters() if "bias_hh" not in name
        ]  # a second bias
        assert sum(w.numel() for w in weights) == work.parameters

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        last = torch.full([len(x)], -1)
        if self.is_padded:  # cutting at the longest text is faster than packing
            last = x.count_nonzero(1) - 1
            x = x[:, : last.max() + 1]
        if x.ndim == 4:
            x = x.permute(0, 3, 1, 2)  # only the view changes; the memory stays channels last
        for layer, sequences in zip(self.layers, self.sequences, strict=True):
            x = layer(x)
            if isinstance(layer, nn.LSTM):
                x = x[0] if sequences else x[0][torch.arange(len(last)), last]
        return x


class _InBfloat16(Network):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(x).float()


def _layer(layer: Layer) -> nn.Module:
    given, inputs, outputs = layer.arguments, layer.input_shape[-1], layer.output_shape[-1]
    match layer.kind:
        case "dense" | "time_distributed":
            return nn.Linear(inputs, outputs)
        case "conv":
            padding = given["size"] // 2 if given["padding"] == "SAME" else 0
            return nn.Conv2d(inputs, outputs, given["size"], given["stride"], padding)
        case "pool":
            return nn.MaxPool2d(
                given["size"], given["stride"], ceil_mode=given["padding"] == "SAME"
            )
        case "global_pool":
            return _Function(lambda x: x.mean((2, 3)))
        case "flatten" | "rows":
            return _Function(lambda x: x.permute(0, 2, 3, 1).reshape(-1, *layer.output_shape))
        case "dropout":
            return nn.Dropout(given["rate"])
        case "batch_norm":
            return nn.BatchNorm2d(inputs, eps=given["epsilon"])
        case "antirectifier":
            return _Function(_antirectifier)
        case "embedding":
            return nn.Embedding(given["vocabulary"], outputs)
        case "lstm":
            return nn.LSTM(inputs, outputs, batch_first=True)
    return {"relu": nn.ReLU(inplace=True), "tanh": nn.Tanh(), "sigmoid": nn.Sigmoid()}[layer.kind]


def _antirectifier(x: torch.Tensor) -> torch.Tensor:
    x = functional.normalize(x - x.mean(1, keepdim=True))
    return torch.cat([x.relu(), (-x).relu()], 1)
