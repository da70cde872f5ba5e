"""Give a computation another gradient, and keep that gradient's place in the graph."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


def with_gradient(
    function: Callable[..., tuple[Any, Callable[..., Any]]],
    *inputs: Any,
    plain: Callable[..., Any] | None = None,
) -> Any:
    """Call a function that returns its result and its backward pass, as `tf.custom_gradient` asks.

    A backward pass that no tape can differentiate needs the `plain` function, for higher orders.
    The backward ops are named as the tape names its own, so a profile can tell whose they are.
    """
    scope = tf.get_current_name_scope()

    @tf.custom_gradient
    def call(*tensors: tf.Tensor) -> tuple[Any, Callable[..., Any]]:
        result, backward = function(*(map(tf.stop_gradient, tensors) if plain else tensors))
        count = len(tensors)

        def plain_backward(*both: tf.Tensor) -> Any:
            return _backward_by_tape(plain, both[:count], both[count:])

        def first_order(*both: tf.Tensor) -> tuple[Any, Callable[..., Any]]:
            gradients = backward(*map(tf.stop_gradient, both[count:]))
            return gradients, lambda *upstream: _backward_by_tape(plain_backward, both, upstream)

        def named_backward(*upstream: tf.Tensor) -> Any:
            with tf.name_scope(f"gradient_tape/{scope}/"):
                if plain is None:
                    return backward(*upstream)
                return tf.custom_gradient(first_order)(*tensors, *upstream)

        return result, named_backward

    return call(*(tf.convert_to_tensor(value) for value in inputs))


def _backward_by_tape(function: Any, inputs: Sequence[Any], upstream: Sequence[Any]) -> Any:
    inputs = [tf.identity(each) for each in inputs]  # one tensor may be there twice
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = function(*inputs)
    return tape.gradient(list(outputs), inputs, list(upstream), unconnected_gradients="zero")
