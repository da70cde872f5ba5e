"""Learn the digits 0 to 6, then 7 to 9 from ten examples each: from those weights, or from nothing.

python examples/fine_tuning.py
"""

import numpy as np

import tfraw

LAYERS = "conv16x5,relu,pool2,conv32x3,relu,pool2,dense64,relu"
mnist = tfraw.load_dataset("mnist")


def digits(wanted: range) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    parts = {name: each.take(np.isin(each.targets, wanted)) for name, each in mnist.splits.items()}
    return {name: (part.inputs, part.targets) for name, part in parts.items()}


first = tfraw.train(layers=LAYERS, dataset=digits(range(7)), epochs=1)
assert first
ways = {
    "from nothing": {"layers": LAYERS},
    "fine-tuned": {"init_from": first.run_dir},
    "convolutions frozen": {"init_from": first.run_dir, "freeze": "conv1,conv2"},
}
new = digits(range(7, 10))
images, labels = new["train"]
for name, way in ways.items():
    accuracies = []
    for seed in range(3):  # each seed has its own thirty examples
        draw = np.random.default_rng(seed)
        few = np.concatenate(
            [draw.permutation(np.flatnonzero(labels == n))[:10] for n in (7, 8, 9)]
        )
        dataset = {**new, "train": (images[few], labels[few])}
        result = tfraw.train(dataset=dataset, steps=100, batch_size=30, seed=seed, **way)
        assert result
        accuracies.append(result.validation_accuracy or 0)
    print(f"{name}: validation {np.mean(accuracies):.4f} +- {np.std(accuracies, ddof=1):.4f}")
