"""Run a step quickly: traced once, and called a chunk of steps at a time."""

import functools
import math
import time
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfraw import tuned
from tfraw.data.dataset import Split
from tfraw.data.pipeline import blocks
from tfraw.errors import NotFiniteError, TfrawError
from tfraw.training.custom_step import CustomStep
from tfraw.training.distributed.cluster import Cluster
from tfraw.training.network import Network
from tfraw.training.run_step import Step, SupervisedStep
from tfraw.training.step import Batch

_CHUNK_SECONDS = 0.25  # how long the compiled loop may keep Python, and so Ctrl-C, waiting
_BLOCK_BYTES = 10_000_000


class Block(NamedTuple):
    """Several batches, [steps, batch, ...], of which one call trains on `first` up to `stop`."""

    inputs: tf.Tensor
    targets: tf.Tensor
    first: tf.Tensor
    stop: tf.Tensor


class LoopState(NamedTuple):
    index: tf.Tensor  # of the next batch in the block
    totals: tf.Tensor  # as in `StepRunner`
    gradient_norms: tf.Tensor  # of each variable in the last step, if they were asked for


class Batches:
    """Hands out the pipeline's batches in order, from blocks of up to `ahead` of them.

    More would only wait, and TensorFlow warns of a block that has waited ten seconds.
    """

    def __init__(self, split: Split, size: int, seed: int, first_step: int, ahead: int) -> None:
        self._steps = max(1, min(ahead, _BLOCK_BYTES // (split.inputs[0].nbytes * size)))
        self._blocks = iter(blocks(split, size, self._steps, seed, first_step))
        self._block, self._used = (None, None), self._steps
        self.seconds_waited = 0.0

    def take(self, most: int) -> Block:
        if self._used == self._steps:
            start = time.perf_counter()
            self._block, self._used = next(self._blocks), 0
            self.seconds_waited += time.perf_counter() - start
        first, self._used = self._used, min(self._used + most, self._steps)
        return Block(*self._block, tf.constant(first), tf.constant(self._used))


class StepRunner:
    """Owns the step, and compiles it. How steps are grouped never changes the weights."""

    def __init__(self, network: Network, cluster: Cluster | None = None) -> None:
        self.network, self.settings = network, network.settings
        self.cluster, self.one_step = cluster or Cluster(), step_of(network)
        self.variables = list(network.trainable.values())
        self.tricks = tricks_for(network)
        self.compiled: Any = self._steps
        if self.settings.mode != "eager":
            # Nothing here branches on a tensor in Python, and AutoGraph is slow to start.
            is_xla = self.settings.mode == "xla"
            self.compiled = tf.function(self._steps, jit_compile=is_xla, autograph=False)
        # Since the last validation: the number of steps, then the sum of each of their scalars.
        self.totals = np.zeros(1 + len(self.one_step.names))
        # Each variable's gradient norm and update ratio, in the last step that was asked for them.
        self.norms = np.zeros([len(self.variables), 2])
        self.chunks: list[tuple[int, float]] = []  # the steps and the seconds of each

    @property
    def step(self) -> int:
        """How many steps have been taken."""
        return int(self.one_step.count.numpy())

    def batches(self, split: Split) -> Batches:
        """From the one that the next step should see. Only XLA needs many at once."""
        ahead = 250 if self.settings.mode == "xla" else 40
        return Batches(split, self.settings.batch_size, self.settings.seed, self.step, ahead)

    def chunk(self, until_validation: int) -> int:
        """How many steps to take next. The last before a validation goes alone, for its norms."""
        fitting = math.ceil(_CHUNK_SECONDS / pace(self.chunks[-2:])) if self.chunks else 1
        return self.cluster.least(max(1, min(fitting, until_validation - 1)))

    def run(self, batches: Batches, steps: int, with_norms: bool = False) -> None:
        """Take `steps` steps, and add them to `totals`."""
        before = [variable.numpy() for variable in self.variables] if with_norms else []
        start, left = time.perf_counter(), steps
        while left:
            block = batches.take(left if "many_steps" in self.tricks else 1)
            state = self.compiled(*self.arguments(block, with_norms))
            self.totals, left = state.totals.numpy(), left - int(block.stop) + int(block.first)
            if not np.isfinite(self.totals).all():
                raise NotFiniteError
        self.chunks.append((steps, time.perf_counter() - start))
        if with_norms:
            pairs = zip(before, (v.numpy() for v in self.variables), strict=True)
            ratios = [norm(new - old) / (norm(old) or norm(new) or 1) for old, new in pairs]
            self.norms = np.column_stack([state.gradient_norms, ratios])

    def arguments(self, block: Block, with_norms: bool) -> tuple[Any, ...]:
        """For `compiled`. As tensors, so that new values need no new trace."""
        return block, tf.constant(with_norms), tf.constant(self.totals)

    def _steps(self, block: Block, with_norms: tf.Tensor, totals: tf.Tensor) -> LoopState:
        on_each_replica = self.cluster.on_each_replica(self._one_step)
        one_step = functools.partial(on_each_replica, block, with_norms)
        start = LoopState(block.first, totals, tf.zeros([len(self.variables)]))
        if "many_steps" not in self.tricks:
            return one_step(*start)
        # A call from Python costs about 0.2 ms, as much as a whole step of a small network.
        return tf.while_loop(lambda i, *_: i < block.stop, one_step, start, parallel_iterations=1)

    def _one_step(
        self,
        block: Block,
        with_norms: tf.Tensor,
        index: tf.Tensor,
        totals: tf.Tensor,
        gradient_norms: tf.Tensor,
        rows: slice | None = None,
    ) -> LoopState:
        """Train on one batch of a block. A replica takes only its own `rows` of it."""
        batch = self.network.batch(*(tf.gather(each, index) for each in block[:2]))
        if rows:
            batch = Batch(*tf.nest.map_structure(lambda tensor: tensor[rows], tuple(batch)))
        with tuned.using(self.tricks):
            returned = self.one_step.take(batch, first_example=rows.start if rows else 0)
        scalars = [tf.cast(returned[name], tf.float64) for name in self.one_step.names]
        norms = gradient_norms
        if gradients := returned.get("gradients"):
            norms = tf.cond(with_norms, lambda: _norms(gradients), lambda: gradient_norms)
        return LoopState(index + 1, totals + tf.stack([tf.ones([], tf.float64), *scalars]), norms)


def step_of(network: Network) -> Step:
    if network.settings.step and "step" not in network.custom:
        raise TfrawError(
            "this run has a custom step, and tfraw runs no code unless you name it; add "
            "`step=FILE.py:FUNCTION`, or from Python pass it as it was passed then"
        )
    return CustomStep(network) if network.settings.step else SupervisedStep(network)


def tricks_for(network: Network) -> frozenset[str]:
    settings = network.settings
    tricks = tuned.choose(settings.mode or "graph", settings.plain)
    # Inside a loop, XLA compiles a convolution's gradient to code that is ten times slower.
    convolves = any(len(variable.shape) == 4 for variable in network.trainable.values())
    if settings.is_distributed or (settings.mode == "xla" and convolves):
        tricks -= {"many_steps"}
    return tricks - {"compiled_update"} if settings.is_short else tricks


def pace(chunks: list[tuple[int, float]]) -> float:
    """Seconds a step."""
    return sum(seconds for _, seconds in chunks) / sum(steps for steps, _ in chunks)


def norm(array: np.ndarray) -> float:
    # Not np.linalg.norm: its BLAS threads keep spinning afterwards, and slow the next steps.
    return math.sqrt(np.einsum("i,i", array.ravel(), array.ravel()))


def _norms(gradients: list[tf.Tensor]) -> tf.Tensor:
    return tf.stack([tf.cast(tf.norm(tf.convert_to_tensor(g)), tf.float32) for g in gradients])
