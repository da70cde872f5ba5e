"""The `gpt` model and the Muon optimizer, in PyTorch."""

import math
from collections.abc import Iterable

import torch
from torch import nn
from torch.nn import functional

from benchmarks.workloads import BLOCKS, HEADS, WIDTH, WINDOW, Workload, follows_muon, rotary_tables
from tfraw.config.settings import Settings


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH, bias=False) for _ in range(2))
        self.qkv, self.mix, self.up, self.down = (
            nn.Linear(inputs * WIDTH, outputs * WIDTH, bias=False)
            for inputs, outputs in ((1, 3), (1, 1), (1, 4), (4, 1))
        )
        for first, last in ((self.qkv, self.mix), (self.up, self.down)):
            nn.init.xavier_uniform_(first.weight)
            nn.init.zeros_(last.weight)

    def forward(
        self, x: torch.Tensor, turn: torch.Tensor, cache: torch.Tensor | None, position: int
    ) -> torch.Tensor:
        qkv = self.qkv(self.norms[0](x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        (a, b), (cos, sin), v = qkv[:2].chunk(2, -1), turn, qkv[2]
        q, k = torch.cat([a * cos - b * sin, a * sin + b * cos], -1)
        if cache is not None:  # [keys and values, 1, heads, window, features]
            cache[:, :, :, position % WINDOW] = torch.stack([k, v])[:, :, :, 0]
            k, v = cache[:, :, :, : position + 1]
        h = functional.scaled_dot_product_attention(q, k, v, is_causal=cache is None)
        x = x + self.mix(h.transpose(1, 2).flatten(2))
        return x + self.down(self.up(self.norms[1](x)).relu_())


class GPT(nn.Module):
    def __init__(self, work: Workload, longest: int = WINDOW) -> None:
        super().__init__()
        tokens = len(work.dataset.preprocessing.vocabulary)
        self.embedding, self.output = nn.Embedding(tokens, WIDTH), nn.Linear(WIDTH, tokens, False)
        self.blocks = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.norm = nn.LayerNorm(WIDTH, bias=False)
        self.turns = torch.stack([torch.from_numpy(table) for table in rotary_tables(longest)])
        for weights, deviation in ((self.embedding.weight, 0.3), (self.output.weight, 0.02)):
            nn.init.trunc_normal_(weights, 0, deviation, -2 * deviation, 2 * deviation)
        assert sum(weights.numel() for weights in self.parameters()) == work.parameters

    def forward(
        self, ids: torch.Tensor, caches: torch.Tensor | None = None, position: int = 0
    ) -> torch.Tensor:
        x, turn = self.embedding(ids), self.turns[:, position : position + ids.shape[1]]
        for index, block in enumerate(self.blocks):
            x = block(x, turn, None if caches is None else caches[index], position)
        return self.output(self.norm(x))


class Muon(torch.optim.AdamW):
    """With fused AdamW for vectors and thin matrices. `torch.optim.Muon` takes no convolution."""

    def __init__(self, weights: Iterable[nn.Parameter], settings: Settings, outputs: int) -> None:
        weights = list(weights)
        self.kernels = {
            w: torch.zeros_like(w) for w in weights if follows_muon(w.shape[::-1], outputs)
        }
        others = [w for w in weights if w not in self.kernels]
        groups = [
            {"params": [w for w in others if w.ndim > 1]},
            {"params": [w for w in others if w.ndim == 1], "weight_decay": 0.0},
        ]
        betas, decay = (settings.beta1, settings.beta2), settings.weight_decay
        super().__init__(groups, settings.learning_rate, betas, weight_decay=decay, fused=True)

    @torch.no_grad()
    def step(self) -> None:
        super().step()
        group = self.param_groups[0]
        rate, (beta, _) = group["lr"], group["betas"]
        for kernel, mean in self.kernels.items():
            x = kernel.grad.add(mean.mul_(beta).add_(kernel.grad), alpha=beta).flatten(1)
            is_tall, size = x.shape[0] > x.shape[1], 0.2 * math.sqrt(max(x.shape))
            x = (x.T if is_tall else x) / (x.norm() + 1e-12)
            for _ in range(5):
                gram = x @ x.T
                x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            kernel.mul_(1 - rate * group["weight_decay"])
            kernel.sub_((x.T if is_tall else x).reshape(kernel.shape), alpha=rate * size)
            kernel.grad = None
