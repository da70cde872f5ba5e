"""Judge the digits of examples/flow_matching.py: python -m benchmarks.samples FLOW_RUN CNN_RUN

Distances are Euclidean, between images from 0 to 1. Validation images show what is usual.
"""

import sys

import numpy as np
from scipy.spatial.distance import pdist

import tfraw
from examples.flow_matching import Flow, draw
from tfraw import ops

EACH = 100  # images of each digit


def main(flow_run: str, cnn_run: str) -> None:
    mnist, judge = tfraw.load_dataset("mnist"), tfraw.open_run(cnn_run)
    labels = np.repeat(np.arange(10), EACH)
    drawn = draw(tfraw.open_run(flow_run, Flow).model, labels, ops.Key(2))
    real = [mnist.validation.inputs[mnist.validation.targets == n][:EACH] for n in range(10)]
    train = mnist.train.inputs.reshape(-1, 784) / np.float32(255)
    for name, images in (("drawn", drawn), ("real", np.concatenate(real) / 255)):
        rows = images.reshape(-1, 784).astype(np.float32)
        read = judge.evaluator.logits(np.uint8(np.rint(255 * rows)).reshape(-1, 28, 28, 1))
        apart = np.mean([pdist(digit).mean() for digit in np.split(rows, 10)])
        squares = (rows**2).sum(1) + ((train**2).sum(1) - 2 * rows @ train.T).min(1)
        nearest = np.sqrt(squares)
        print(
            f"{name}: {np.mean(read.argmax(1) == labels):.1%} read as asked; {apart:.2f} apart "
            f"within a digit; {np.median(nearest):.2f} from the nearest training image, and at "
            f"least {nearest.min():.2f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
