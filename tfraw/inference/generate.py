"""Write text with a character model, one character at a time, in a compiled loop."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.config.settings import AMOUNT, COUNT, WHOLE
from tfraw.data.encoders.tokens import encode_characters
from tfraw.errors import TfrawError, TfrawWarning, listed
from tfraw.inference.run import RunLike, open_run
from tfraw.models import GPT, Stack
from tfraw.models.key_value_cache import KeyValueCache
from tfraw.training.network import Network

_MOST_CHARACTERS = 10_000_000
_CHUNK = 1000  # characters to a call of the compiled loop, which Ctrl-C cannot interrupt
_TO_DRAW = 0  # in place of an id; it is that of padding, which no text holds


def generate(
    run: RunLike,
    prompt: str = "",
    length: int = 400,
    temperature: float = 0.8,
    seed: int = 0,
    model: Any = None,
    task: Any = None,
) -> str:
    """The prompt and `length` more tokens. At temperature 0 each is simply the likeliest."""
    COUNT.check("length", length)
    AMOUNT.check("temperature", temperature)
    WHOLE.check("seed", seed)
    if length > _MOST_CHARACTERS:
        raise TfrawError(f"`length` is {length:,}; the most is {_MOST_CHARACTERS:,}")
    run = open_run(run, model, task)
    vocabulary = run.preprocessing.vocabulary
    if run.preprocessing.kind != "characters":
        raise TfrawError(
            f"{run.settings.model} reads {run.preprocessing.kind}, and cannot write; "
            "train `model=gpt`, or use predict"
        )
    start = prompt or ("\n" if "\n" in vocabulary else vocabulary[2])
    if unseen := sorted(set(start) - set(vocabulary)):
        warnings.warn(
            f"the model never saw {listed(map(repr, unseen))}", TfrawWarning, stacklevel=2
        )
    given, random = encode_characters(start, vocabulary), np.random.default_rng(seed)
    ids = np.concatenate([given, np.full(length, _TO_DRAW)], dtype=np.int32)
    memory, write = _writer(run.network)
    heat = tf.constant(max(temperature, 1e-30), tf.float32)
    for first in range(0, len(ids) - 1, _CHUNK):
        chunk = ids[first : first + _CHUNK + 1]  # it starts with the last id of the chunk before
        padded = np.pad(chunk, (0, _CHUNK + 1 - len(chunk)))  # one shape, so one compilation
        draws = random.random(_CHUNK, np.float32)
        written, memory = write(padded, tf.constant(len(chunk) - 1), draws, heat, memory)
        chunk[:] = written[: len(chunk)]
    return prompt + "".join(vocabulary[index] for index in ids[len(given) :])


@functools.lru_cache(maxsize=1)  # compiling takes as long as writing ten thousand characters
def _writer(network: Network) -> tuple[Any, Callable[..., Any]]:
    """The memory of an empty text, and the compiled loop that goes on from a memory."""
    empty, read = _reader(network)

    def write(ids: Any, count: Any, draws: Any, temperature: Any, memory: Any) -> Any:
        def write_one(index: tf.Tensor, ids: tf.Tensor, memory: Any) -> Any:
            logits, memory = read(tf.gather(ids, index)[None, None], memory)
            drawn = _drawn(logits[0, 0], temperature, tf.gather(draws, index))
            is_next = (tf.range(_CHUNK + 1) == index + 1) & (ids == _TO_DRAW)
            return index + 1, tf.where(is_next, drawn, ids), memory

        return tf.while_loop(lambda index, *_: index < count, write_one, (0, ids, memory))[1:]

    can_compile = not ("model" in network.custom or network.settings.plain)
    return empty, tf.function(write, jit_compile=can_compile, autograph=False)


def _drawn(logits: tf.Tensor, temperature: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """Lay the probabilities end to end, and take the character on which `uniform` falls."""
    scores = logits[2:] - tf.reduce_max(logits[2:])  # never the padding or the unknown token
    ends = tf.cumsum(tf.exp(scores / temperature))
    return 2 + tf.reduce_sum(tf.cast(ends[:-1] <= uniform * ends[-1], tf.int32))


def _reader(network: Network) -> tuple[Any, Callable[..., Any]]:
    """An empty memory, and a function from an id and the memory to logits and the next memory."""
    model, (window,) = network.model, network.preprocessing.shape
    if isinstance(model, GPT):
        cache = KeyValueCache.empty(window, model.embedding.shape[1])
        return [cache] * len(model.blocks), model.advance
    if isinstance(model, Stack) and model.is_stateful:
        _, states = model.advance(tf.zeros([1, 1], tf.int32), {})
        return tf.nest.map_structure(tf.zeros_like, states), model.advance

    def read_again(new: tf.Tensor, memory: Any) -> Any:
        """Any other model shows no state, so its memory is the last window of text."""
        text, length = memory
        text = tf.where(length < window, text, tf.roll(text, -1, axis=1))
        place = tf.minimum(length, window - 1)
        text = tf.where(tf.range(window) == place, new, text)
        return tf.gather(network(text), place[None], axis=1), (text, place + 1)

    return (tf.zeros([1, window], tf.int32), tf.constant(0)), read_again
