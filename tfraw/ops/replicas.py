"""The one thing that replicas of a distributed step do together: add up."""

from typing import Any

import tensorflow as tf


def count() -> int:
    """How many replicas run this step; 1 outside a distribution strategy."""
    return int(tf.distribute.get_strategy().num_replicas_in_sync)


def all_reduce(values: Any) -> Any:
    """Each tensor of a nest, summed over the replicas. A missing gradient stays None."""
    if count() == 1:
        return values
    flat = tf.nest.flatten(values)
    present = [tf.convert_to_tensor(value) for value in flat if value is not None]
    sums = iter(tf.distribute.get_replica_context().all_reduce("SUM", present))
    return tf.nest.pack_sequence_as(values, [None if v is None else next(sums) for v in flat])
