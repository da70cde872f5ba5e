"""A task of your own subclasses one of tfraw's, and brings its loss.

The squared error chases outliers. Huber's loss grows only linearly far from the target.

python main.py --task=examples/custom_task.py:RobustRegress --dataset=prices.csv
"""

import tfraw
import numpy as np
import tensorflow as tf
from tfraw.tasks import Regress


class RobustRegress(Regress):
    def loss(self, outputs, targets):
        """A loss for each example. Both arguments are [batch, 1], in standard deviations."""
        error, bend = tf.abs(outputs - targets)[:, 0], 0.05
        return tf.where(error < bend, error**2 / (2 * bend), error - bend / 2)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, size=[3000, 1])
    y = np.sin(x[:, 0]) + random.normal(0, 0.1, 3000)
    y[:2000:10] += 10  # a faulty sensor spoils a tenth of the training labels
    dataset = {"train": (x[:2000], y[:2000]), "test": (x[2000:], y[2000:])}

    for task in (Regress, RobustRegress):
        result = tfraw.train(layers="dense64,tanh", task=task, dataset=dataset, steps=2000)
        print(f"{task.__name__}: test rmse {result.test_rmse:.3f}")
