"""The recurrent layers. All take [batch, time, features]."""

from collections.abc import Callable
from typing import Any, ClassVar

import tensorflow as tf

from tfraw import ops
from tfraw.errors import TfrawError
from tfraw.layers.initializers import glorot_uniform, orthogonal
from tfraw.layers.layer import Layer
from tfraw.ops.recurrent import State
from tfraw.ops.shapes import sizes


class Recurrent(Layer):
    """What they share: the weights, the starting state and the choice of outputs.

    Calling one gives the last output, [batch, units], or with `return_sequences` every step's,
    [batch, time, units]. With `return_state` it gives that and the final state, as a pair.
    """

    op: ClassVar[Callable[..., State]]
    kernel_blocks: ClassVar[int]
    gate_biases: ClassVar[tuple[float, ...]]  # the starting bias of each gate
    state_names: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        features: int,
        units: int,
        key: ops.Key,
        *,
        return_sequences: bool = False,
        return_state: bool = False,
        dtype: tf.DType = tf.float32,
    ) -> None:
        super().__init__()
        self.units, self.return_sequences, self.return_state = units, return_sequences, return_state
        width = self.kernel_blocks * units
        self.kernel = tf.Variable(glorot_uniform([features, width], key, dtype), name="kernel")
        self.recurrent_kernel = tf.Variable(
            orthogonal([units, width], key.fold(0), dtype), name="recurrent_kernel"
        )
        self.bias = tf.Variable(tf.repeat(tf.constant(self.gate_biases, dtype), units), name="bias")

    def __call__(  # type: ignore[override]  # the same keywords, after its own two arguments
        self,
        x: tf.Tensor,
        lengths: Any = None,
        state: State | None = None,
        *,
        training: bool = False,
        key: ops.Key | None = None,
    ) -> Any:
        output, state = self.advance(x, lengths, state)
        return (output, state) if self.return_state else output

    def advance(
        self, x: tf.Tensor, lengths: tf.Tensor | None, state: State | None
    ) -> tuple[tf.Tensor, State]:
        """The output and the final state, starting from `state`, or from zeros."""
        x = tf.convert_to_tensor(x, dtype_hint=self.kernel.dtype)
        if state is None:
            state = (tf.zeros([sizes(x)[0], self.units], x.dtype),) * len(self.state_names)
        if not isinstance(state, tuple | list) or len(state) != len(self.state_names):
            raise TfrawError(f"the state must be a tuple, ({', '.join(self.state_names)},)")
        weights = (self.kernel, self.recurrent_kernel, self.bias)
        outputs, *last = type(self).op(x, *weights, *state, lengths=lengths)
        return (outputs if self.return_sequences else last[0]), tuple(last)


class LSTM(Recurrent):
    """Long short-term memory. The forget gate starts open, so early gradients reach far back."""

    op = ops.lstm
    kernel_blocks = 4
    gate_biases = (0.0, 1.0, 0.0, 0.0)  # input, forget, candidate, output
    state_names = ("hidden", "cell")


class GRU(Recurrent):
    """The gated recurrent unit: two gates, and no cell beside the hidden state."""

    op = ops.gru
    kernel_blocks = 3
    gate_biases = (0.0, 0.0, 0.0, 0.0)  # update, reset, and the candidate's two parts
    state_names = ("hidden",)


class RNN(Recurrent):
    """A recurrent layer with no gates."""

    op = ops.rnn
    kernel_blocks = 1
    gate_biases = (0.0,)
    state_names = ("hidden",)
