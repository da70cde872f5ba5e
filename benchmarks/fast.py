"""The whole `fast` recipe in tfraw and in PyTorch, taking turns: python -m benchmarks.fast"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks import workloads
from tfraw.config.recipes import RECIPES

ROUNDS = 5


def train_in_torch(seed: int) -> dict[str, float]:
    """Eager, since `torch.compile` takes far longer than the whole run. It saves nothing."""
    import torch
    from torch.nn import functional

    from benchmarks.peers.with_torch import Network

    torch.manual_seed(seed)
    work, recipe = workloads.build("fast"), RECIPES["fast"].settings
    train, test = work.dataset.train, work.dataset.test
    inputs, targets = torch.tensor(train.inputs), torch.tensor(train.targets).long()
    steps = math.ceil(len(train) / recipe.batch_size)
    warmup = steps // 4
    model = Network(work)
    optimizer = torch.optim.Adam(
        model.parameters(), recipe.learning_rate, (recipe.beta1, recipe.beta2), fused=True
    )
    triangle = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warmup, (steps - step) / (steps - warmup))
    )
    start = time.perf_counter()
    for rows in torch.randperm(len(train)).split(recipe.batch_size):
        logits, smoothing = model(inputs[rows] / 255), recipe.label_smoothing
        functional.cross_entropy(logits, targets[rows], label_smoothing=smoothing).backward()
        optimizer.step()
        optimizer.zero_grad()
        triangle.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        guesses = torch.cat(
            [model(x / 255).argmax(1) for x in torch.tensor(test.inputs).split(250)]
        )
    return {"train_seconds": seconds, "test_accuracy": (guesses.numpy() == test.targets).mean()}


def timed(command: list[str]) -> dict[str, float]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return {**json.loads(output), "whole_seconds": time.perf_counter() - start}


def main() -> None:
    runs: dict[str, list[dict[str, float]]] = {"tfraw": [], "PyTorch": []}
    for seed in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--model=fast", f"--seed={seed}", f"--run_dir={folder}", "--json"]
            runs["tfraw"].append(timed([sys.executable, "-m", "tfraw", *flags]))
        runs["PyTorch"].append(timed([sys.executable, "-m", "benchmarks.fast", str(seed)]))
    for name, results in runs.items():
        training, whole, accuracy = (
            statistics.median(result[key] for result in results)
            for key in ("train_seconds", "whole_seconds", "test_accuracy")
        )
        print(f"| {name} | {training:.2f} | {whole:.2f} | {accuracy:.2%} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(train_in_torch(seed=int(sys.argv[1]))))
    else:
        main()
