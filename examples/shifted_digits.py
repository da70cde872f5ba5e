"""What happens to a trained network when the test digits move sideways.

python examples/shifted_digits.py RUN...    with no runs, it trains a quick MLP
"""

import sys

import tfraw
import numpy as np

test = tfraw.load_dataset("mnist").test
for folder in sys.argv[1:] or [tfraw.train(model="mlp", steps=500)]:
    run = tfraw.open_run(folder)
    for pixels in (4, 2, 1, 0):
        moved = np.pad(test.inputs, [(0, 0), (0, 0), (pixels, 0), (0, 0)])[:, :, :28]
        accuracy = tfraw.evaluate(run, dataset=(moved, test.targets)).accuracy
        print(f"{run.settings.model}, {pixels} to the right: test accuracy {accuracy:.4f}")
