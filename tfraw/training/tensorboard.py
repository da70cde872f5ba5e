"""Log a run for TensorBoard: its graph once, and scalars and histograms at each validation."""

import os
from pathlib import Path

import tensorflow as tf

from tfraw import tuned
from tfraw.runs.records import Validation
from tfraw.training.network import Network


class Board:
    def __init__(self, directory: Path, network: Network) -> None:
        self.network = network
        self.writer = tf.summary.create_file_writer(os.fsencode(directory.absolute()))
        forward = tf.function(lambda inputs: network(inputs), autograph=False)
        if network.is_scored and network.settings.mode != "eager":
            with self.writer.as_default(), tuned.plain():
                tf.summary.graph(forward.get_concrete_function(network.input_spec()).graph)

    def log(self, row: Validation) -> None:
        with self.writer.as_default(row.step):
            for name, value in row.cells().items():
                if name != "step" and value is not None:
                    tf.summary.scalar(name, value)
            for name, variable in self.network.trainable.items():
                tf.summary.histogram(name, variable.numpy())
        self.writer.flush()
