"""Write token after token, in a loop that XLA compiles whole."""

import copy
import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfraw.inference.sampling import Sampling, drawn
from tfraw.memory import require
from tfraw.models import GPT, GPT2, Llama, Stack
from tfraw.models.key_value_cache import KeyValueCache
from tfraw.training.network import Network

_CHUNK, _CHUNK_SECONDS = 1000, 0.25  # the most for one call, which Ctrl-C cannot interrupt
_TO_DRAW = -1  # in place of an id
_CACHE_STEP = 64  # tokens; texts of about the same length share a compilation


class Reader(NamedTuple):
    """How a model remembers a text."""

    # From a prompt and the text's final length: a memory, and how many tokens of the prompt it has.
    start: Callable[[np.ndarray, int], tuple[Any, int]]
    # From one more id, [1, 1], and the memory: logits, [1, 1, tokens], and the next memory.
    read: Callable[[tf.Tensor, Any], tuple[tf.Tensor, Any]]


def tokens_after(
    network: Network, prompt: np.ndarray, length: int, sampling: Sampling, seed: int
) -> Iterator[int]:
    """The ids that follow a prompt, as they are drawn."""
    reader, write = _writer(network, sampling.top_k, sampling.top_p)
    memory, done = reader.start(prompt[:-1], len(prompt) + length)
    ids = np.concatenate([prompt, np.full(length, _TO_DRAW)], dtype=np.int32)
    random, count = np.random.default_rng(seed), 1
    temperature = tf.constant(max(sampling.temperature, 1e-30), tf.float32)
    while done < len(ids) - 1:
        chunk, started = ids[done : done + count + 1], time.perf_counter()
        count, draws = len(chunk) - 1, random.random(len(chunk) - 1, np.float32)
        padded = (np.pad(x, (0, _CHUNK - count)) for x in (chunk, draws))  # so there is one shape
        written, memory = write(*padded, tf.constant(count), temperature, memory)
        chunk[:] = written.numpy()[: count + 1]
        fitting = math.ceil(count * _CHUNK_SECONDS / (time.perf_counter() - started))
        yield from ids[max(done + 1, len(prompt)) : done + count + 1].tolist()
        done, count = done + count, min(fitting, _CHUNK)


def next_logits(network: Network, ids: np.ndarray) -> np.ndarray:
    """A transformer's scores for the token after these."""
    start, read = _with_caches(network.model)
    caches, _ = start(ids[:-1], len(ids))
    return read(tf.constant(ids[None, -1:]), caches)[0].numpy()[0, 0]


@functools.lru_cache(maxsize=1)  # compiling takes as long as writing hundreds of tokens
def _writer(network: Network, top_k: int | None, top_p: float | None) -> tuple[Reader, Any]:
    """The compiled loop reads `count` of its ids, and draws each that is still `_TO_DRAW`."""
    reader = _reader(network)
    first = 0 if network.preprocessing.tokenizer else 2  # never the padding or the unknown token

    def write(ids: Any, draws: Any, count: Any, temperature: Any, memory: Any) -> Any:
        def write_one(index: tf.Tensor, ids: tf.Tensor, memory: Any) -> Any:
            logits, memory = reader.read(tf.gather(ids, index)[None, None], memory)
            sampling = Sampling(temperature, top_k, top_p)
            new = first + drawn(logits[0, 0, first:], sampling, tf.gather(draws, index))
            is_next = (tf.range(_CHUNK + 1) == index + 1) & (ids == _TO_DRAW)
            return index + 1, tf.where(is_next, new, ids), memory

        return tf.while_loop(lambda index, *_: index < count, write_one, (0, ids, memory))[1:]

    can_compile = not ("model" in network.custom or network.settings.plain)
    return reader, tf.function(write, jit_compile=can_compile, autograph=False)


def _reader(network: Network) -> Reader:
    model, (window,) = network.model, network.preprocessing.shape
    if isinstance(model, GPT | GPT2 | Llama):
        return _with_caches(model)
    if isinstance(model, Stack) and model.is_stateful:
        _, states = model.advance(tf.zeros([1, 1], tf.int32), {})
        return Reader(lambda *_: (tf.nest.map_structure(tf.zeros_like, states), 0), model.advance)

    # Any other model shows no state, so its memory is the last window of text.
    def start(prompt: np.ndarray, _length: int) -> Any:
        text = prompt[-window:]
        return (np.pad(text, (0, window - len(text)))[None], tf.constant(len(text))), len(prompt)

    def read_again(new: tf.Tensor, memory: Any) -> Any:
        text, length = memory
        text = tf.where(length < window, text, tf.roll(text, -1, axis=1))
        place = tf.minimum(length, window - 1)
        text = tf.where(tf.range(window) == place, new, text)
        return tf.gather(network(text), place[None], axis=1), (text, place + 1)

    return Reader(start, read_again)


def _with_caches(model: GPT | GPT2 | Llama) -> Reader:
    blocks = list(model.blocks.values() if isinstance(model.blocks, dict) else model.blocks)

    def through(blocks: list[Any], ids: Any, caches: list[KeyValueCache]) -> Any:
        x, caches = model.embed(ids, caches[0].position), list(caches)
        for n, block in enumerate(blocks):
            x, caches[n] = block(x, caches[n])
        return x, caches

    def start(prompt: np.ndarray, length: int) -> Any:
        """The prompt goes through in one pass, eagerly, as tracing would take longer."""
        window = min(model.context, _CACHE_STEP * math.ceil(length / _CACHE_STEP))
        caches = [KeyValueCache.empty(window, model.key_width)] * len(blocks)
        if count := min(len(prompt), window):
            weights = 4 * model.heads * count**2  # bytes; attention holds three such arrays at once
            require(3 * weights, f"a prompt of {count:,} tokens", "shorten it")
            _, caches = through(blocks, tf.constant(prompt[None, :count]), caches)
        return caches, count

    def read(new: tf.Tensor, caches: list[KeyValueCache]) -> Any:
        x, caches = through(blocks if tf.executing_eagerly() else _traced_once(blocks), new, caches)
        return model.head(x), caches

    return Reader(start, read)


def _traced_once(blocks: list[tf.Module]) -> list[Callable[..., Any]]:
    """Blocks that differ only in their weights share one trace, which takes those as arguments."""

    def call(block: tf.Module, weights: dict[str, tf.Tensor], *arguments: Any) -> Any:
        vars(twin := copy.copy(block)).update(weights)
        return twin(*arguments)

    traces: dict[str, Any] = {}
    calls: list[Callable[..., Any]] = []
    for block in blocks:
        own = {name: value for name, value in vars(block).items() if not name.startswith("_")}
        weights = {
            name: own.pop(name).value() for name in [*own] if isinstance(own[name], tf.Variable)
        }
        trace = tf.function(functools.partial(call, block), autograph=False)
        calls.append(functools.partial(traces.setdefault(repr(own), trace), weights))
    return calls
