"""Run `train_step` quickly: traced once, and called a chunk of steps at a time."""

import functools
import math
import time
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import ops, optimizers, tuned
from tfraw.config.settings import OPTIMIZERS
from tfraw.data.dataset import Split
from tfraw.data.pipeline import Batches
from tfraw.errors import NotFiniteError
from tfraw.optimizers.schedules import schedule
from tfraw.training.distributed.cluster import Cluster
from tfraw.training.network import Batch, Network
from tfraw.training.step import train_step

_CHUNK_SECONDS = 0.25  # how long the compiled loop may keep Python, and so Ctrl-C, waiting
_RULES = {
    "sgd": optimizers.SGD,
    "rmsprop": optimizers.RMSprop,
    "adam": optimizers.Adam,
    "adamw": optimizers.AdamW,
    "muon": optimizers.Muon,
}


class StepRunner:
    """Owns the optimizer and the compiled step. How steps are grouped never changes the weights."""

    def __init__(self, network: Network, cluster: Cluster | None = None) -> None:
        self.network, self.settings = network, network.settings
        self.cluster, self.optimizer = cluster or Cluster(), optimizer_for(network)
        self.tricks = tuned.choose(self.settings.mode, self.settings.plain)
        is_xla = self.settings.mode == "xla"
        # Inside a loop, XLA compiles a convolution's gradient to code that is ten times slower.
        convolves = any(len(variable.shape) == 4 for variable in self.optimizer.variables)
        if self.cluster.strategy or (is_xla and convolves):
            self.tricks -= {"many_steps"}
        one_step = self.cluster.on_each_replica(self._one_step)
        self.compiled: Any = self._many_steps if "many_steps" in self.tricks else one_step
        if self.settings.mode != "eager":
            # Nothing here branches on a tensor in Python, and AutoGraph is slow to start.
            self.compiled = tf.function(self.compiled, jit_compile=is_xla, autograph=False)
        self.totals = np.zeros(3)  # a number of steps, and the sums of their losses and measures
        # Each variable's gradient norm and update ratio, in the last step that measured them.
        self.measured = np.zeros([len(self.optimizer.variables), 2])
        self._no_norms = tf.zeros([len(self.optimizer.variables)])
        self.chunks: list[tuple[int, float]] = []  # the steps and the seconds of each

    @property
    def step(self) -> int:
        """How many steps have been taken."""
        return int(self.optimizer.step.numpy())

    def batches(self, split: Split) -> Batches:
        """From the one that the next step should see. Only XLA needs many at once."""
        ahead = 250 if self.settings.mode == "xla" else 40
        return Batches(split, self.settings.batch_size, self.settings.seed, self.step, ahead)

    def chunk(self, until_validation: int) -> int:
        """How many steps to take next. The last before a validation goes alone, to be measured."""
        fitting = math.ceil(_CHUNK_SECONDS / pace(self.chunks[-2:])) if self.chunks else 1
        return self.cluster.least(max(1, min(fitting, until_validation - 1)))

    def run(self, batches: Batches, steps: int, measure: bool = False) -> None:
        """Take `steps` steps, and add them to `totals`."""
        before = [variable.numpy() for variable in self.optimizer.variables] if measure else []
        start, left = time.perf_counter(), steps
        while left:
            block, first, stop = batches.take(left if "many_steps" in self.tricks else 1)
            _, totals, gradient_norms = self.compiled(*self.arguments(block, first, stop, measure))
            self.totals, left = totals.numpy(), left - (stop - first)
            if not np.isfinite(self.totals).all():
                raise NotFiniteError
        self.chunks.append((steps, time.perf_counter() - start))
        if measure:
            pairs = zip(before, (v.numpy() for v in self.optimizer.variables), strict=True)
            ratios = [norm(new - old) / (norm(old) or norm(new) or 1) for old, new in pairs]
            self.measured = np.column_stack([gradient_norms, ratios])

    def arguments(self, block: Any, first: int, stop: int, measure: bool) -> tuple[Any, ...]:
        """For `compiled`. As tensors, so that new values need no new trace."""
        return block, *map(tf.constant, (measure, stop, first, self.totals)), self._no_norms

    def _many_steps(self, block: Any, measure: Any, stop: Any, *state: Any) -> Any:
        """A call from Python costs about 0.2 ms, as much as a whole step of a small network."""
        one_step = functools.partial(self._one_step, block, measure, stop)
        return tf.while_loop(lambda index, *_: index < stop, one_step, state, parallel_iterations=1)

    def _one_step(self, block: Any, measure: Any, stop: Any, *state: Any, rows: Any = None) -> Any:
        """Train on one batch of a block. A replica takes only its own slice of `rows`."""
        index, totals, norms = state
        batch = self.network.batch(*(tf.gather(tensor, index) for tensor in block))
        if rows:
            batch = Batch(*(tensor[rows] for tensor in batch))
        key = ops.Key(
            self.settings.seed, self.optimizer.step.read_value(), rows.start if rows else 0
        )
        with tuned.using(self.tricks):
            *scores, gradients = train_step(self.network, self.optimizer, batch, key)
        totals += tf.cast(tf.stack([1.0, *scores]), tf.float64)
        return index + 1, totals, tf.cond(measure, lambda: _norms(gradients), lambda: norms)


def optimizer_for(network: Network) -> optimizers.Optimizer:
    settings = network.settings
    rate = schedule(
        settings.schedule,
        settings.learning_rate,
        settings.steps or 1,
        settings.warmup_steps,
        settings.decay,
    )
    options = {name: getattr(settings, name) for name in OPTIMIZERS.get(settings.optimizer, ())}
    if settings.optimizer == "muon":
        options["adamw"] = [] if options.pop("orthogonalize_all") else _first_and_last(network)
    rule = network.own.get("optimizer") or functools.partial(_RULES[settings.optimizer], **options)
    clipping: dict[str, Any] = {"clip_norm": settings.clip_norm} if settings.clip_norm else {}
    return rule(network.trainable, rate, **clipping)


def _first_and_last(network: Network) -> list[tf.Variable]:
    """The embedding, with a row for each token, and the kernel with a column for each output."""
    tokens, outputs = len(network.preprocessing.vocabulary), network.task.output_shape[-1]
    kernels = [v for v in network.variables.values() if len(v.shape) > 1]
    tables = [v for v in kernels if v.shape[0] == tokens]
    return tables[:1] + [v for v in kernels if v.shape[-1] == outputs][-1:]


def pace(chunks: list[tuple[int, float]]) -> float:
    """Seconds a step."""
    return sum(seconds for _, seconds in chunks) / sum(steps for steps, _ in chunks)


def norm(array: np.ndarray) -> float:
    # Not np.linalg.norm: its BLAS threads keep spinning afterwards, and slow the next steps.
    return math.sqrt(np.einsum("i,i", array.ravel(), array.ravel()))


def _norms(gradients: list[tf.Tensor]) -> tf.Tensor:
    return tf.stack([tf.cast(tf.norm(tf.convert_to_tensor(g)), tf.float32) for g in gradients])
