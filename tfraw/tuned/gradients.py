"""Give a computation another gradient, and keep that gradient's place in the graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def with_gradient(function: Callable[..., tuple[Any, Callable[..., Any]]], *inputs: Any) -> Any:
    """Call a function that returns its result and its backward pass, as `tf.custom_gradient` asks.

    The backward ops are named as the tape names its own, so a profile can tell whose they are.
    """
    scope = tf.get_current_name_scope()

    @tf.custom_gradient
    def call(*tensors: tf.Tensor) -> tuple[Any, Callable[..., Any]]:
        result, backward = function(*tensors)

        def named_backward(*upstream: tf.Tensor) -> Any:
            with tf.name_scope(f"gradient_tape/{scope}/"):
                return backward(*upstream)

        return result, named_backward

    return call(*(tf.convert_to_tensor(value) for value in inputs))
