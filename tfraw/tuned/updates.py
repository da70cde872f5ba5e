"""An optimizer's own equations, compiled by XLA into one pass over each variable and its slots.

Op by op, Adam would write a dozen temporary copies of every weight.
"""

import functools
import math
from collections.abc import Callable

import tensorflow as tf

from tfraw.optimizers.optimizer import Optimizer, update_all
from tfraw.tuned import self_check
from tfraw.tuned.registry import trick

_LARGE = 250_000  # weights; below this, calling the compiled code costs more than it saves


@trick(
    "XLA compiles the optimizer's update, as it is written",
    update_all,
    when=lambda optimizer, *_: sum(math.prod(v.shape) for v in optimizer.variables) >= _LARGE,
    on_gpu=True,
)
def compiled_update(
    update_all: Callable[..., None],
    optimizer: Optimizer,
    gradients: list[tf.Tensor],
    rate: tf.Tensor,
) -> None:
    self_check.compiled(functools.partial(update_all, optimizer), gradients, rate)
