"""PyTorch, run eagerly: `torch.compile` takes longer than any of these jobs gains from it."""

import math
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR

import tfraw
from benchmarks import workloads
from benchmarks.peers.torch_parts import GPT, Muon
from benchmarks.peers.with_torch import Network
from benchmarks.workloads import BLOCKS, HEADS, WIDTH, WINDOW
from tfraw.data.dataset import Split

Pair = tuple[torch.Tensor, torch.Tensor]


def mnist_example(seed: int) -> tuple[float, float]:
    """The network and training of pytorch/examples' mnist, to 99% on validation."""
    torch.manual_seed(seed)
    splits = map(_tensors, tfraw.load_dataset("mnist").splits.values())
    (x, y), validation, test = (((x.movedim(3, 1) - 0.1307) / 0.3081, y) for x, y in splits)
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Dropout(0.25), nn.Flatten(), nn.Linear(9216, 128), nn.ReLU()),
        *(nn.Dropout(0.5), nn.Linear(128, 10)),
    ).to(memory_format=torch.channels_last)
    optimizer, seconds = torch.optim.Adadelta(model.parameters()), 0.0
    for _ in range(14):
        start = time.perf_counter()
        for rows in torch.randperm(len(x)).split(64):
            _loss(model.train()(x[rows]), y[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
        optimizer.param_groups[0]["lr"] *= 0.7
        seconds += time.perf_counter() - start
        if _accuracy(model, validation) >= 0.99:
            break
    return seconds, _accuracy(model, test)


def our_recipe(seed: int, name: str, book: str = "mnist", steps: str = "0") -> tuple[float, float]:
    """`fast`, with its test accuracy; or `gpt`, with its validation loss."""
    torch.manual_seed(seed)
    setup = tfraw.prepare(model=name, dataset=book, steps=int(steps) or None)
    recipe, dataset = setup.settings, setup.dataset
    work = workloads.planned(recipe, dataset)
    model, (x, y) = (GPT if work.is_gpt else Network)(work), _tensors(dataset.train)
    for layer in () if work.is_gpt else model.layers:
        if hasattr(layer, "weight"):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    batches = iter(torch.randperm(len(x)).split(recipe.batch_size))
    last, warmup = recipe.steps, recipe.warmup_steps or recipe.steps // 4

    def gradients() -> None:
        rows = next(batches)
        _loss(model(x[rows]), y[rows], recipe.label_smoothing).backward()

    def share(step: int) -> float:
        return min((step + 1) / warmup, (last - step) / (last - warmup))

    seconds = _train(gradients, Muon(model.parameters(), recipe, work.outputs), share, last)
    if work.is_gpt:
        return seconds, _loss(*_outputs(model, _tensors(dataset.validation)))
    return seconds, _accuracy(model, _tensors(dataset.test))


def nanogpt(seed: int, book: str) -> tuple[float, float]:
    """The recipe that nanoGPT's README gives for a CPU, on tfraw's splits."""
    torch.manual_seed(seed)
    dataset = tfraw.prepare(model="gpt", dataset=book).dataset
    text = _tensors(dataset.train)[0].flatten()[:-WINDOW].long()
    model = _NanoGPT(len(dataset.preprocessing.vocabulary))
    groups = [
        {"params": [w for w in model.parameters() if w.ndim == rank], "weight_decay": decay}
        for rank, decay in ((1, 0.0), (2, 0.1))
    ]

    def gradients() -> None:
        ids = text[torch.randint(len(text) - WINDOW, (12, 1)) + torch.arange(WINDOW + 1)]
        _loss(model(ids[:, :-1]), ids[:, 1:]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)

    def share(step: int) -> float:
        falling = 0.55 + 0.45 * math.cos(math.pi * (step - 100) / 1900)
        return (step + 1) / 101 if step < 100 else falling

    optimizer = torch.optim.AdamW(groups, 1e-3, (0.9, 0.99), fused=True)
    seconds = _train(gradients, optimizer, share, 2000)
    return seconds, _loss(*_outputs(model, _tensors(dataset.validation)))


@torch.inference_mode()
def generate(seed: int, length: str, cached: str = "") -> tuple[float, None]:
    """From untrained weights, which take just as long."""
    torch.manual_seed(seed)
    model, ids = GPT(workloads.build("gpt"), max(WINDOW, int(length))), [2]
    caches = torch.zeros(BLOCKS, 2, 1, HEADS, WINDOW, WIDTH // HEADS)
    start = time.perf_counter()
    for position in range(int(length)):
        if cached:
            logits = model(torch.tensor([ids[-1:]]), caches, position)
        else:
            logits = model(torch.tensor([ids[-WINDOW:]]))
        ids.append(int(torch.multinomial((logits[0, -1] / 0.8).softmax(0), 1)))
    return time.perf_counter() - start, None


class _NanoGPT(nn.Module):
    """Four blocks with GELU and no biases; learnt positions; the embedding is the output too."""

    def __init__(self, tokens: int) -> None:
        super().__init__()

        def normal(rows: int, columns: int, deviation: float = 0.02) -> torch.Tensor:
            return deviation * torch.randn(rows, columns)

        n, small = WIDTH, 0.02 / math.sqrt(2 * 4)
        self.ends = nn.ParameterList([normal(tokens, n), normal(WINDOW, n), torch.ones(n)])
        self.blocks = nn.ModuleList(
            nn.ParameterList(
                [
                    *(torch.ones(n), normal(3 * n, n), normal(n, n, small)),
                    *(torch.ones(n), normal(4 * n, n), normal(n, 4 * n, small)),
                ]
            )
            for _ in range(4)
        )

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        linear, (embedding, positions, last_gamma) = functional.linear, self.ends
        x = functional.embedding(ids, embedding) + positions
        for gamma, qkv, mix, mlp_gamma, up, down in self.blocks:
            h = linear(functional.layer_norm(x, [WIDTH], gamma), qkv)
            q, k, v = (each.unflatten(2, (HEADS, -1)).transpose(1, 2) for each in h.chunk(3, 2))
            h = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + linear(h.transpose(1, 2).flatten(2), mix)
            h = linear(functional.layer_norm(x, [WIDTH], mlp_gamma), up)
            x = x + linear(functional.gelu(h), down)
        return linear(functional.layer_norm(x, [WIDTH], last_gamma), embedding)


def _train(
    gradients: Callable[[], None],
    optimizer: torch.optim.Optimizer,
    share_of_rate: Callable[[int], float],
    steps: int,
) -> float:
    schedule, start = LambdaLR(optimizer, share_of_rate), time.perf_counter()
    for _ in range(steps):
        gradients()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return time.perf_counter() - start


def _tensors(split: Split) -> Pair:
    x = torch.tensor(split.inputs)
    return x / 255 if x.dtype == torch.uint8 else x, torch.tensor(split.targets).long()


def _loss(logits: torch.Tensor, targets: torch.Tensor, smoothing: float = 0.0) -> torch.Tensor:
    return functional.cross_entropy(
        logits.flatten(0, -2), targets.flatten(), ignore_index=-1, label_smoothing=smoothing
    )


@torch.no_grad()
def _outputs(model: nn.Module, examples: Pair) -> Pair:
    return torch.cat([model.eval()(x) for x in examples[0].split(250)]), examples[1]


def _accuracy(model: nn.Module, examples: Pair) -> float:
    logits, targets = _outputs(model, examples)
    return float((logits.argmax(1) == targets).double().mean())
