"""Causal attention with one head. Check it with: python -m exercises.check attention"""

import tensorflow as tf


def attention(queries, keys, values):
    """Return each position's weighted mean of the values. All are [batch, time, features].

    Position t scores position s by queries[t] . keys[s] / sqrt(features). Its weights are the
    softmax of its scores for the positions up to and including t. A score may be anywhere from
    -1,000 to 1,000. You may use tf.nn.softmax.
    """
    positions = tf.range(queries.shape[1])
    later = positions > positions[:, None]  # [t, s]: the mask, True where t must not see s
    scores = ...  # [batch, t, s]
    weights = ...  # [batch, t, s]
    y = ...  # [batch, time, features]
    return y
