"""Causal attention with one head. Check it with: python -m exercises.check attention"""

import tensorflow as tf


def attention(queries, keys, values):
    """Return each step's weighted mean of the values. All are [batch, time, features].

    Step t scores step s by queries[t] . keys[s] / sqrt(features). Its weights are the softmax of
    its scores for the steps up to and including t. You may use tf.nn.softmax.
    """
    steps = tf.range(queries.shape[1])
    later = steps > steps[:, None]  # [t, s]: True where step t must not see step s
    scores = ...  # [batch, t, s]
    weights = ...  # [batch, t, s]
    y = ...  # [batch, time, features]
    return y
