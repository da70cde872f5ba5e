"""Run `train_step` quickly: traced once, with many steps to a call."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from tfraw import ops, optimizers, tuned
from tfraw.config.settings import OPTIMIZERS, Settings
from tfraw.data import pipeline
from tfraw.data.dataset import Split
from tfraw.optimizers.schedules import schedule
from tfraw.training.distributed.cluster import Cluster
from tfraw.training.network import Network
from tfraw.training.step import Batch, train_step

# The most that the pipeline hands over at once. Only XLA's steps are short enough to need many, and
# TensorFlow warns of a block that has waited ten seconds for its turn.
_BLOCK_BYTES, _BLOCK_STEPS, _XLA_BLOCK_STEPS = 10_000_000, 40, 250
_RULES = {
    "sgd": optimizers.SGD,
    "rmsprop": optimizers.RMSprop,
    "adam": optimizers.Adam,
    "adamw": optimizers.AdamW,
    "muon": optimizers.Muon,
}


class Tally(NamedTuple):
    """What some steps leave behind."""

    totals: tf.Tensor  # their number, and the sums of their losses and of their accuracies
    gradient_norms: tf.Tensor  # of the last step, one a variable, if they were asked for


class Trainer:
    """Owns the optimizer, the input pipeline and the compiled step of a network."""

    def __init__(
        self, network: Network, cluster: Cluster | None = None, own_optimizer: Any = None
    ) -> None:
        self.network, self.settings = network, network.settings
        self.cluster = cluster or Cluster()
        with self.cluster.scope():
            self.optimizer = _build_optimizer(self.settings, network, own_optimizer)
        is_eager, is_xla = self.settings.mode == "eager", self.settings.mode == "xla"
        self.tricks = tuned.choose(self.settings.mode, self.settings.plain)
        # Python calls cost about 0.2 ms each, as much as a whole step of a small network.
        is_stepwise = "many_steps" not in self.tricks or self.settings.is_distributed
        # But inside a loop, XLA compiles a convolution's gradient to code that is ten times slower.
        convolves = any(len(variable.shape) == 4 for variable in self.optimizer.variables)
        self.loops_in_graph = not (is_stepwise or (is_xla and convolves))
        self.compiled: Any = self._many_steps if self.loops_in_graph else self._one_step
        if not is_eager:
            # Nothing here branches on a tensor in Python, and AutoGraph is slow to start.
            self.compiled = tf.function(self.compiled, jit_compile=is_xla, autograph=False)
        self._blocks: Iterator[tuple[tf.Tensor, tf.Tensor]] = iter(())
        self._block: tuple[tf.Tensor, ...] = ()
        self._used = self._block_steps = 0
        self.input_seconds = 0.0  # spent waiting for the pipeline

    def feed(self, split: Split) -> None:
        """Start the pipeline at the batch that the optimizer's next step should see."""
        batch_size, step = self.settings.batch_size, int(self.optimizer.step.numpy())
        fitting = _BLOCK_BYTES // (split.inputs[0].nbytes * batch_size)
        most = _XLA_BLOCK_STEPS if self.settings.mode == "xla" else _BLOCK_STEPS
        self._used = self._block_steps = max(1, min(most, fitting))
        self._blocks = iter(
            pipeline.blocks(split, batch_size, self._block_steps, self.settings.seed, step)
        )

    def next_batch(self) -> Batch:
        """The batch that the next step will train on."""
        self._refill()
        return Batch.of(*(tensor[self._used] for tensor in self._block))

    def run(self, steps: int, totals: Any = (0.0, 0.0, 0.0), measure: bool = False) -> Tally:
        """Take `steps` steps, adding to `totals`. A loss that is not finite stops it early."""
        tally = self._tally(totals)
        while steps and _is_finite(tally):
            self._refill()
            count = min(steps, self._block_steps - self._used) if self.loops_in_graph else 1
            tally = self.compiled(*self._arguments(count, tally, measure))
            self._used, steps = self._used + count, steps - count
        return tally

    def example_arguments(self) -> tuple[Any, ...]:
        """Arguments for `compiled`, for tools that look into it."""
        return self._arguments(0, self._tally((0.0, 0.0, 0.0)), False)

    def _tally(self, totals: Any) -> Tally:
        return Tally(tf.constant(totals, tf.float64), tf.zeros([len(self.optimizer.variables)]))

    def _arguments(self, count: int, tally: Tally, measure: bool) -> tuple[Any, ...]:
        span = (self._used, self._used + count) if self.loops_in_graph else (self._used,)
        return self._block, *map(tf.constant, span), tally, tf.constant(measure)

    def _refill(self) -> None:
        if self._used == self._block_steps:
            start = time.perf_counter()
            self._block, self._used = next(self._blocks), 0
            self.input_seconds += time.perf_counter() - start

    def _many_steps(
        self,
        block: tuple[tf.Tensor, ...],
        start: tf.Tensor,
        stop: tf.Tensor,
        tally: Tally,
        measure: tf.Tensor,
    ) -> Tally:
        _, tally = tf.while_loop(
            lambda index, tally: (index < stop) & _is_finite(tally),
            lambda index, tally: (index + 1, self._one_step(block, index, tally, measure)),
            (start, tally),
            parallel_iterations=1,
        )
        return tally

    def _one_step(
        self, block: tuple[tf.Tensor, ...], index: tf.Tensor, tally: Tally, measure: tf.Tensor
    ) -> Tally:
        def on_replica(batch: Batch, first_example: int) -> Tally:
            key = ops.Key(self.settings.seed, self.optimizer.step.read_value(), first_example)
            with tuned.using(self.tricks):
                loss, accuracy, gradients = train_step(self.network, self.optimizer, batch, key)
            norms = tf.cond(measure, lambda: _norms(gradients), lambda: tf.zeros([len(gradients)]))
            return Tally(tf.cast(tf.stack([1.0, loss, accuracy]), tf.float64), norms)

        batch = Batch.of(*(tf.gather(tensor, index) for tensor in block))
        step: Tally = self.cluster.run(on_replica, batch)
        return Tally(tally.totals + step.totals, step.gradient_norms)


def _norms(gradients: list[tf.Tensor]) -> tf.Tensor:
    return tf.stack([tf.cast(tf.norm(tf.convert_to_tensor(g)), tf.float32) for g in gradients])


def _is_finite(tally: Tally) -> tf.Tensor:
    return tf.math.is_finite(tf.reduce_sum(tally.totals))


def _build_optimizer(
    settings: Settings, network: Network, own: Callable[..., Any] | None
) -> optimizers.Optimizer:
    rate = schedule(
        settings.schedule,
        settings.learning_rate,
        settings.steps or 1,
        settings.warmup_steps,
        settings.decay,
    )
    options = {name: getattr(settings, name) for name in OPTIMIZERS.get(settings.optimizer, ())}
    rule: Any = own or functools.partial(_RULES[settings.optimizer], **options)
    clipping = {"clip_norm": settings.clip_norm} if settings.clip_norm else {}
    optimizer: optimizers.Optimizer = rule(network.trainable, rate, **clipping)
    return optimizer
