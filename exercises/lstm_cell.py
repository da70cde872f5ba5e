"""One step of an LSTM. Check it with: python -m exercises.check lstm_cell"""

import tensorflow as tf


def lstm_cell(gates, cell):
    """Return the next hidden and cell states, each [batch, units].

    `gates` is x @ kernel + hidden @ recurrent_kernel + bias, [batch, 4 * units].
    """
    input_gate, forget_gate, candidate, output_gate = tf.split(gates, 4, axis=1)  # not squashed yet
    new_cell = ...
    hidden = ...
    return hidden, new_cell
