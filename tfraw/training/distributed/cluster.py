"""Run the one training step on several devices or machines, with `tf.distribute`.

Every worker builds the same global batch, since it depends only on the seed and the step, and each
replica takes its own rows of it. The all-reduce itself is one line of `step.py`.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tfraw.errors import TfrawError
from tfraw.training.distributed import workers

_PATIENCE_SECONDS = 45  # how long an all-reduce waits for a silent worker


class Cluster:
    """The replicas of a run. On one device, every method does the obvious."""

    def __init__(self, strategy: str = "one_device") -> None:
        self.strategy: tf.distribute.Strategy | None = None
        self.workers, self.is_chief = 1, True
        if strategy == "mirrored":
            devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            self.strategy = tf.distribute.MirroredStrategy(devices)
        elif strategy == "multi_worker":
            members = workers.from_environment()
            self.workers, self.is_chief = len(members.addresses), members.is_chief
            workers.wait_for_all(members)
            options = tf.distribute.experimental.CommunicationOptions(
                timeout_seconds=_PATIENCE_SECONDS
            )
            with self.watched():
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy(
                    communication_options=options
                )

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync) if self.strategy else 1

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Variables made inside get a copy on each replica."""
        return self.strategy.scope() if self.strategy else contextlib.nullcontext()

    def on_each_replica(self, step: Callable[..., Any]) -> Callable[..., Any]:
        """`step`, which takes a block of batches first, as each replica's call with its `rows`."""
        if (strategy := self.strategy) is None:
            return step

        def distributed(block: Any, *arguments: Any) -> Any:
            if (size := block.inputs.shape[1]) < self.replicas:
                raise TfrawError(
                    f"`batch_size={size}` leaves some of the {self.replicas} replicas no example; "
                    "raise it"
                )

            def rows(context: tf.distribute.experimental.ValueContext) -> slice:
                replica = context.replica_id_in_sync_group
                return slice(*(size * edge // self.replicas for edge in (replica, replica + 1)))

            shares = strategy.experimental_distribute_values_from_function(rows)
            results = strategy.run(step, (block, *arguments), {"rows": shares})
            return strategy.experimental_local_results(results)[0]  # all-reduced, so all alike

        return distributed

    def least(self, number: int) -> int:
        """The smallest of the workers' numbers: how they agree on what to do next."""
        return min(self._gather(number))

    def require_same(self, what: str, number: int) -> None:
        if len(set(self._gather(number))) > 1:
            raise TfrawError(
                f"the workers disagree about {what}; give each the same flags and data, and to "
                "`resume`, the same run folder"
            )

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Report the loss of a worker in plain words."""
        try:
            yield
        except tf.errors.OpError as error:
            if self.workers == 1:
                raise
            raise TfrawError(
                f"lost touch with another worker ({type(error).__name__}); start every worker "
                "again with `resume` to go on from the last checkpoint"
            ) from error

    def _gather(self, number: int) -> list[int]:
        if self.strategy is None or self.workers == 1:
            return [int(number)]
        mine = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant([int(number)], tf.int64)
        )
        numbers: list[int] = self.strategy.gather(mine, axis=0).numpy().tolist()
        return numbers
