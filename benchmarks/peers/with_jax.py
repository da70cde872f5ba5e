"""JAX, jitted with donated state, a step to a call or many in a `scan`."""

import functools
import time
from typing import Any

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

from benchmarks.layers import Layer
from benchmarks.peers import Ways, repeatedly
from benchmarks.workloads import (
    BATCHES,
    BLOCKS,
    HEADS,
    WIDTH,
    WINDOW,
    Workload,
    follows_muon,
    prediction_batches,
    rotary_tables,
)


def trainers(work: Workload) -> Ways:
    batches = jax.device_put(work.batches())
    singles = list(zip(*batches, strict=True))
    step = functools.partial(_step, work)
    one = jax.jit(step, donate_argnums=0)
    many = jax.jit(lambda state, batches: lax.scan(step, state, batches), donate_argnums=0)
    state = (
        _start(work),
        *(jax.tree.map(jnp.zeros_like, _start(work)) for _ in range(2)),
        jnp.int32(0),
    )

    def stepwise(steps: int) -> None:
        nonlocal state
        for index in range(steps):
            state, _ = one(state, singles[index % BATCHES])
        jax.block_until_ready(state)

    def scanned(steps: int) -> float:
        nonlocal state
        calls, start = -(-steps // BATCHES), time.perf_counter()
        for _ in range(calls):
            state, _ = many(state, batches)
        jax.block_until_ready(state)
        return steps * (time.perf_counter() - start) / (calls * BATCHES)

    yield "jit", stepwise
    if work.flops() < 1e9:  # a call costs microseconds, so a longer step has nothing to gain
        yield "scan", scanned


def predictors(work: Workload, count: int) -> Ways:
    x, weights = work.examples(count)[0], _start(work)
    call = jax.jit(lambda weights, x: _logits(work, weights, x, None))

    def predict(size: int) -> object:
        return [np.asarray(call(weights, x[i : i + size])) for i in range(0, count, size)]

    for size in prediction_batches(count):
        yield f"jit, by {size}", repeatedly(functools.partial(predict, size))


def _step(work: Workload, state: Any, batch: Any) -> Any:
    (weights, mean, square, t), (x, y), settings = state, batch, work.settings

    def loss_of(weights: Any) -> jax.Array:
        log_p = jax.nn.log_softmax(
            _logits(work, weights, x, jax.random.fold_in(jax.random.key(0), t))
        )
        return -jnp.take_along_axis(log_p, y[..., None], -1).mean()

    loss, gradients = jax.value_and_grad(loss_of)(weights)
    if settings.clip_norm:
        norm = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(gradients)))
        gradients = jax.tree.map(lambda g: g * jnp.minimum(1, settings.clip_norm / norm), gradients)
    new = jax.tree.map(functools.partial(_update, work, t), weights, gradients, mean, square)
    parts = jax.tree.transpose(jax.tree.structure(weights), None, new)
    return (*parts, t + 1), loss


def _update(work: Workload, t: Any, w: Any, g: Any, mean: Any, square: Any) -> Any:
    """One variable and its slots, after the step."""
    settings = work.settings
    rule, rate, direction = settings.optimizer, settings.learning_rate, g
    if rule in ("adamw", "muon"):
        w *= 1 - rate * settings.weight_decay
    if rule == "muon" and follows_muon(w.shape, work.outputs):
        mean = 0.9 * mean + g
        x = (g + 0.9 * mean).reshape(-1, w.shape[-1])
        direction = 0.2 * max(x.shape) ** 0.5 * _orthogonalized(x).reshape(w.shape)
        return w - rate * direction, mean, square
    if rule in ("adam", "adamw", "muon"):
        direction = mean = 0.9 * mean + 0.1 * g
        rate *= jnp.sqrt(1 - 0.999 ** (t + 1)) / (1 - 0.9 ** (t + 1))
    if rule != "sgd":
        rho = 0.9 if rule == "rmsprop" else 0.999
        square = rho * square + (1 - rho) * g * g
        direction /= jnp.sqrt(square) + 1e-8
    return w - rate * direction, mean, square


def _orthogonalized(x: jax.Array) -> jax.Array:
    if x.shape[0] > x.shape[1]:
        return _orthogonalized(x.T).T
    x /= jnp.linalg.norm(x) + 1e-12
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


def _start(work: Workload) -> list[list[jax.Array]]:
    random = np.random.default_rng(0)
    shapes = _gpt_shapes(work) if work.is_gpt else map(_shapes, work.layers)
    weights = [[jnp.float32(random.normal(0, 0.05, shape)) for shape in own] for own in shapes]
    assert sum(w.size for w in jax.tree.leaves(weights)) == work.parameters
    return weights


def _shapes(layer: Layer) -> list[tuple[int, ...]]:
    size, inputs, outputs = (
        layer.arguments.get("size", 0),
        layer.input_shape[-1],
        layer.output_shape[-1],
    )
    return {
        "dense": [(inputs, outputs), (outputs,)],
        "time_distributed": [(inputs, outputs), (outputs,)],
        "conv": [(size, size, inputs, outputs), (outputs,)],
        "batch_norm": [(inputs,), (inputs,)],
        "embedding": [(layer.arguments.get("vocabulary", 0), outputs)],
        "lstm": [(inputs, 4 * outputs), (outputs, 4 * outputs), (4 * outputs,)],
    }.get(layer.kind, [])


def _gpt_shapes(work: Workload) -> list[list[tuple[int, ...]]]:
    tokens, n = len(work.dataset.preprocessing.vocabulary), WIDTH
    block = [(n,), (n, 3 * n), (n, n), (n,), (n, 4 * n), (4 * n, n)]
    return [[(tokens, n), (n,), (n, tokens)], *[block] * BLOCKS]


def _gpt(weights: Any, ids: jax.Array) -> jax.Array:
    (embedding, last_gamma, output), *blocks = weights
    x, (cos, sin) = embedding[ids.ravel()], rotary_tables(WINDOW)

    def turned(x: jax.Array) -> jax.Array:
        a, b = jnp.split(x, 2, -1)
        return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)

    for gamma, qkv, mix, mlp_gamma, up, down in blocks:
        h = (jax.nn.standardize(x) * gamma) @ qkv
        q, k, v = h.reshape(*ids.shape, 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
        scores = turned(q) / q.shape[-1] ** 0.5 @ turned(k).mT
        h = jax.nn.softmax(jnp.where(np.tri(WINDOW, dtype=bool), scores, -1e30)) @ v
        x += h.swapaxes(1, 2).reshape(x.shape) @ mix
        x += jax.nn.relu((jax.nn.standardize(x) * mlp_gamma) @ up) @ down
    return ((jax.nn.standardize(x) * last_gamma) @ output).reshape(*ids.shape, -1)


def _logits(work: Workload, weights: Any, x: jax.Array, key: Any) -> jax.Array:
    if work.is_gpt:
        return _gpt(weights, x)
    is_padded = work.dataset.preprocessing.kind == "words"
    last = jnp.count_nonzero(x, axis=1) - 1 if is_padded else None
    if work.is_bfloat16:
        weights, x = jax.tree.map(jnp.bfloat16, (weights, x))
    for index, (layer, own) in enumerate(zip(work.layers, weights, strict=True)):
        if layer.kind == "dropout":
            keep = 1 - layer.arguments["rate"]
            x = jnp.where(
                jax.random.bernoulli(jax.random.fold_in(key, index), keep, x.shape), x / keep, 0
            )
        else:
            x = _apply(layer, own, x)
        if layer.kind == "lstm" and not layer.arguments["sequences"]:
            x = x[jnp.arange(len(x)), last] if is_padded else x[:, -1]
    return jnp.float32(x)


def _apply(layer: Layer, weights: list[jax.Array], x: jax.Array) -> jax.Array:
    given = layer.arguments
    match layer.kind:
        case "dense" | "time_distributed":
            return x @ weights[0] + weights[1]
        case "conv":
            strides, axes = (given["stride"],) * 2, ("NHWC", "HWIO", "NHWC")
            return (
                lax.conv_general_dilated(
                    x, weights[0], strides, given["padding"], dimension_numbers=axes
                )
                + weights[1]
            )
        case "pool":
            size, stride = ((1, given[name], given[name], 1) for name in ("size", "stride"))
            return lax.reduce_window(x, -np.inf, lax.max, size, stride, given["padding"])
        case "global_pool":
            return x.mean((1, 2))
        case "flatten" | "rows":
            return x.reshape(-1, *layer.output_shape)
        case "batch_norm":
            return (
                jax.nn.standardize(x, (0, 1, 2), epsilon=given["epsilon"]) * (1 + weights[0])
                + weights[1]
            )
        case "antirectifier":
            x -= x.mean(1, keepdims=True)
            x *= lax.rsqrt(jnp.maximum((x * x).sum(1, keepdims=True), 1e-12))
            return jnp.concatenate([jax.nn.relu(x), jax.nn.relu(-x)], 1)
        case "embedding":
            return weights[0][x]
        case "lstm":
            return _lstm(x, *weights)
    return getattr(jax.nn, layer.kind)(x)


def _lstm(x: jax.Array, kernel: jax.Array, recurrent: jax.Array, bias: jax.Array) -> jax.Array:
    def step(state: Any, projected: jax.Array) -> Any:
        i, f, c, o = jnp.split(projected + state[0] @ recurrent, 4, axis=1)
        cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(c)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros([len(x), len(recurrent)])
    return lax.scan(step, (zeros, zeros), x.swapaxes(0, 1) @ kernel + bias)[1].swapaxes(0, 1)
