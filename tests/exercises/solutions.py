"""One right answer to each exercise, which the tests edit into other answers."""

# What a student writes below the skeleton's last line, in place of its `return`.
RIGHT = {
    "mlp": "return tf.nn.relu(rows @ w1 + b1) @ w2 + b2",
    "cross_entropy": """
        z = logits - tf.reduce_max(logits, 1, keepdims=True)
        log_p = z - tf.math.log(tf.reduce_sum(tf.exp(z), 1, keepdims=True))
        return -tf.reduce_sum(targets * log_p, 1)""",
    "cnn": """
        for w, b in (w1, b1), (w2, b2):
            x = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(x, w, 1, "SAME") + b), 2, 2, "SAME")
        return tf.nn.relu(tf.reshape(x, [len(x), -1]) @ w3 + b3) @ w4 + b4""",
    "conv_backward": """
        for i, j in np.ndindex(dy.shape[1:3]):
            at = np.s_[:, i : i + rows, j : j + columns]
            dkernel += np.einsum("brwc,bf->rwcf", x[at], dy[:, i, j])
            dx[at] += np.einsum("rwcf,bf->brwc", kernel, dy[:, i, j])
        return dx, dkernel""",
    "pool_backward": """
        windows = x.reshape(len(x), dy.shape[1], 2, dy.shape[2], 2, -1)
        largest = windows == windows.max((2, 4), keepdims=True)
        return (largest * dy[:, :, None, :, None]).reshape(x.shape)""",
    "batch_norm": """
        mean = tf.reduce_mean(x, [0, 1, 2])
        variance = tf.reduce_mean((x - mean) ** 2, [0, 1, 2])
        return (x - mean) / tf.sqrt(variance + epsilon) * gamma + beta, mean, variance""",
    "adam": """
        mean.assign(0.9 * mean + 0.1 * gradient)
        square.assign(0.999 * square + 0.001 * gradient**2)
        rate *= (1 - 0.999**t) ** 0.5 / (1 - 0.9**t)
        weights.assign_sub(rate * mean / (tf.sqrt(square) + 1e-8))""",
    "lstm_cell": """
        cell = tf.sigmoid(forget_gate) * cell + tf.sigmoid(input_gate) * tf.tanh(candidate)
        return tf.nn.sigmoid(output_gate) * tf.tanh(cell), cell""",
    "tape": """
        for output, inputs, backward in reversed(records):
            if output in gradients:
                for name, share in zip(inputs, backward(gradients[output])):
                    gradients[name] = gradients.get(name, 0) + share
        return gradients""",
    "attention": """
        scores = tf.matmul(queries, keys, transpose_b=True) / queries.shape[-1] ** 0.5
        return tf.nn.softmax(scores - 1e30 * tf.cast(later, scores.dtype)) @ values""",
}
