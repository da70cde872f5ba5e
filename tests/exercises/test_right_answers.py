"""Every right answer passes, in whichever form a student writes it."""

import pytest

from exercises import check

SCORES = "scores = queries @ tf.transpose(keys, [0, 2, 1]) / queries.shape[-1] ** 0.5"
ANSWERS = {
    "mlp": {
        "matmul and bias_add": """
            hidden = tf.nn.relu(tf.nn.bias_add(tf.matmul(rows, w1), b1))
            return tf.add(tf.matmul(hidden, w2), b2)""",
        "maximum, in float32": "return tf.maximum(0.0, rows @ w1 + b1) @ w2 + b2",
        "einsum and where": """
            z = tf.einsum("bi,ih->bh", rows, w1) + b1
            return tf.einsum("bh,hc->bc", tf.where(z > 0, z, 0 * z), w2) + b2""",
    },
    "cross_entropy": {
        "logsumexp less the label's logit": """
            return tf.reduce_logsumexp(logits, 1) - tf.reduce_sum(targets * logits, 1)""",
        "logsumexp written out": """
            z = logits - tf.stop_gradient(tf.reduce_max(logits, -1, keepdims=True))
            return tf.math.log(tf.reduce_sum(tf.exp(z), -1)) - tf.reduce_sum(targets * z, -1)""",
        "log probabilities by logsumexp": """
            return -tf.reduce_sum(targets * (logits - tf.reduce_logsumexp(logits, 1, True)), 1)""",
        "gather by the label": """
            correct = tf.gather(logits, tf.argmax(targets, 1), batch_dims=1)
            return tf.reduce_logsumexp(logits, 1) - correct""",
        "in float32": """
            correct = tf.reduce_sum(tf.cast(targets, tf.float32) * logits, 1)
            return tf.reduce_logsumexp(logits, 1) - correct""",
    },
    "cnn": {
        "TensorFlow 1's arguments": """
            for w, b in (w1, b1), (w2, b2):
                x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, w, [1, 1, 1, 1], "SAME"), b))
                x = tf.nn.max_pool2d(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
            hidden = tf.nn.relu(tf.matmul(tf.reshape(x, [-1, w3.shape[0]]), w3) + b3)
            return tf.matmul(hidden, w4) + b4""",
        "pooling before the bias and ReLU": """
            for w, b in (w1, b1), (w2, b2):
                x = tf.nn.relu(tf.nn.max_pool(tf.nn.conv2d(x, w, 1, "SAME"), 2, 2, "SAME") + b)
            return tf.nn.relu(tf.reshape(x, [len(x), -1]) @ w3 + b3) @ w4 + b4""",
        "maximum, in float32": """
            for w, b in (w1, b1), (w2, b2):
                x = tf.maximum(0.0, tf.nn.convolution(x, w, padding="SAME") + b)
                x = tf.nn.pool(x, [2, 2], "MAX", [2, 2], "SAME")
            return tf.maximum(0.0, tf.reshape(x, [tf.shape(x)[0], -1]) @ w3 + b3) @ w4 + b4""",
    },
    "conv_backward": {
        "a loop over the kernel": """
            for u, v in np.ndindex(rows, columns):
                at = np.s_[:, u : u + dy.shape[1], v : v + dy.shape[2]]
                dkernel[u, v] = np.tensordot(x[at], dy, ([0, 1, 2], [0, 1, 2]))
                dx[at] += dy @ kernel[u, v].T
            return dx, dkernel""",
        "a full convolution with the flipped kernel": """
            def windows(a):
                return np.lib.stride_tricks.sliding_window_view(a, (rows, columns), (1, 2))
            padded = np.pad(dy, [(0, 0), (rows - 1,) * 2, (columns - 1,) * 2, (0, 0)])
            dx = np.einsum("bijfuv,uvcf->bijc", windows(padded), kernel[::-1, ::-1])
            return dx, np.einsum("bijcuv,bijf->uvcf", windows(x), dy)""",
        "one output at a time": """
            for n, i, j, f in np.ndindex(dy.shape):
                dkernel[..., f] += x[n, i : i + rows, j : j + columns] * dy[n, i, j, f]
                dx[n, i : i + rows, j : j + columns] += kernel[..., f] * dy[n, i, j, f]
            return [dx, dkernel]""",
    },
    "pool_backward": {
        "a mask for each window": """
            for i, j in np.ndindex(dy.shape[1:3]):
                at = np.s_[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2]
                mask = x[at] == x[at].max((1, 2), keepdims=True)
                dx[at] = mask * dy[:, i, j][:, None, None]
            return dx""",
        "argmax": """
            for n, i, j, c in np.ndindex(dy.shape):
                u, v = divmod(x[n, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2, c].argmax(), 2)
                dx[n, 2 * i + u, 2 * j + v, c] = dy[n, i, j, c]
            return dx""",
        "repeat": """
            y = np.max([x[:, u::2, v::2] for u in (0, 1) for v in (0, 1)], 0)
            return np.where(x == y.repeat(2, 1).repeat(2, 2), dy.repeat(2, 1).repeat(2, 2), 0)""",
    },
    "batch_norm": {
        "a scale and a shift": """
            mean, variance = tf.reduce_mean(x, (0, 1, 2)), tf.math.reduce_variance(x, (0, 1, 2))
            scale = gamma * tf.math.rsqrt(variance + epsilon)
            return x * scale + (beta - mean * scale), mean, variance""",
        "the mean square less the squared mean": """
            rows = tf.reshape(x, [-1, x.shape[-1]])
            mean = tf.reduce_mean(rows, 0)
            variance = tf.reduce_mean(rows**2, 0) - mean**2
            return gamma * (x - mean) / (variance + epsilon) ** 0.5 + beta, mean, variance""",
        "sums, in float32": """
            n = tf.cast(tf.size(x) // x.shape[-1], tf.float32)
            mean = tf.reduce_sum(x, [0, 1, 2]) / n
            variance = tf.reduce_sum(tf.square(x - mean), [0, 1, 2]) / n
            return gamma * (x - mean) / tf.sqrt(variance + epsilon) + beta, mean, variance""",
        "the standard deviation squared": """
            mean, variance = tf.reduce_mean(x, [0, 1, 2]), tf.math.reduce_std(x, [0, 1, 2]) ** 2
            return gamma * (x - mean) / tf.sqrt(variance + epsilon) + beta, mean, variance""",
    },
    "adam": {
        "the paper's form": """
            mean.assign(0.9 * mean + 0.1 * gradient)
            square.assign(0.999 * square + 0.001 * gradient**2)
            m_hat, v_hat = mean / (1 - 0.9**t), square / (1 - 0.999**t)
            weights.assign_sub(rate * m_hat / (tf.sqrt(v_hat) + 1e-8))""",
        "PyTorch's form, in float32": """
            mean.assign(0.9 * mean + 0.1 * gradient)
            square.assign(0.999 * square + 0.001 * gradient * gradient)
            divisor = tf.sqrt(square) / tf.sqrt(1 - tf.pow(0.999, t)) + 1e-8
            weights.assign(weights - rate / (1 - tf.pow(0.9, t)) * mean / divisor)""",
        "TensorFlow 1's form by increments, in float32": """
            mean.assign_add((gradient - mean) * (1 - 0.9))
            square.assign_add((tf.square(gradient) - square) * (1 - 0.999))
            alpha = rate * tf.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            weights.assign_sub(alpha * mean / (tf.sqrt(square) + 1e-8))""",
    },
    "lstm_cell": {
        "sigmoid written out": """
            i, f, o = (1 / (1 + tf.exp(-z)) for z in (input_gate, forget_gate, output_gate))
            cell = f * cell + i * tf.math.tanh(candidate)
            return o * tf.math.tanh(cell), cell""",
        "one sigmoid for all gates": """
            i, f, _, o = tf.split(tf.sigmoid(gates), 4, axis=-1)
            cell = tf.add(tf.multiply(f, cell), tf.multiply(i, tf.nn.tanh(candidate)))
            return [tf.multiply(o, tf.nn.tanh(cell)), cell]""",
        "reshape, in float32": """
            i, f, c, o = tf.unstack(tf.reshape(gates, [len(gates), 4, -1]), axis=1)
            cell = tf.sigmoid(f) * tf.cast(cell, tf.float32) + tf.sigmoid(i) * tf.tanh(c)
            return tf.sigmoid(o) * tf.tanh(cell), cell""",
    },
    "tape": {
        "zero for what the loss does not use": """
            from collections import defaultdict
            gradients = defaultdict(float, gradients)
            for output, inputs, backward in records[::-1]:
                for name, share in zip(inputs, backward(gradients[output])):
                    gradients[name] = gradients[name] + share
            return gradients""",
        "+= on copies": """
            while records:
                output, inputs, backward = records.pop()
                if output not in gradients:
                    continue
                for name, share in zip(inputs, backward(gradients[output])):
                    if name in gradients:
                        gradients[name] += share
                    else:
                        gradients[name] = share.copy()
            return gradients""",
        "recursion along every path": """
            made_by = {output: (inputs, backward) for output, inputs, backward in records}
            def visit(output, dy):
                if output in made_by:
                    inputs, backward = made_by[output]
                    for name, share in zip(inputs, backward(dy)):
                        gradients[name] = gradients.get(name, 0) + share
                        visit(name, share)
            visit(loss, 1.0)
            return gradients""",
    },
    "attention": {
        "where and minus infinity": f"""
            {SCORES}
            return tf.nn.softmax(tf.where(later, float("-inf"), scores)) @ values""",
        "where and -1e9": f"""
            {SCORES}
            return tf.nn.softmax(tf.where(later, -1e9 * tf.ones_like(scores), scores)) @ values""",
        "BERT's -1e4": f"""
            {SCORES}
            return tf.nn.softmax(scores - 1e4 * tf.cast(later, scores.dtype)) @ values""",
        "band_part and -1e9, in float32": """
            scores = tf.einsum("btf,bsf->bts", queries, keys) / tf.sqrt(float(keys.shape[-1]))
            mask = 1 - tf.linalg.band_part(tf.ones(scores.shape[1:]), -1, 0)
            return tf.einsum("bts,bsf->btf", tf.nn.softmax(scores + mask * -1e9), values)""",
        "softmax written out": f"""
            {SCORES}
            scores = tf.where(later, scores.dtype.min, scores)
            weights = tf.exp(scores - tf.reduce_max(scores, -1, keepdims=True))
            return weights / tf.reduce_sum(weights, -1, keepdims=True) @ values""",
    },
}


@pytest.mark.parametrize(
    ("name", "form"), [(name, form) for name in check.EXERCISES for form in ANSWERS[name]]
)
def test_a_right_answer_passes(name, form, submit):
    assert submit(name, ANSWERS[name][form]) == f"{name}: passed\n"
