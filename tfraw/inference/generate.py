"""Write text with a character model, one character at a time, in a compiled loop."""

import functools
import warnings
from typing import Any

import tensorflow as tf

from tfraw import ops
from tfraw.config.settings import AMOUNT, COUNT, WHOLE
from tfraw.data.encoders.tokens import encode_characters
from tfraw.errors import TfrawError, TfrawWarning, listed
from tfraw.inference.run import Run, RunLike, open_run
from tfraw.models import GPT, Stack
from tfraw.models.key_value_cache import KeyValueCache

_MOST_CHARACTERS = 10_000_000
_CHUNK = 1000  # characters to a call of the compiled loop, which Ctrl-C cannot interrupt


def generate(
    run: RunLike,
    prompt: str = "",
    length: int = 400,
    temperature: float = 0.8,
    seed: int = 0,
    model: Any = None,
) -> str:
    """The prompt and `length` more characters. At temperature 0 each is simply the likeliest."""
    COUNT.check("length", length)
    AMOUNT.check("temperature", temperature)
    WHOLE.check("seed", seed)
    if length > _MOST_CHARACTERS:
        raise TfrawError(f"`length` is {length:,}; the most is {_MOST_CHARACTERS:,}")
    run = open_run(run, model)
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
    start_ids = tf.constant(encode_characters(start, vocabulary)[None])
    read, sample = _reader(run), tf.function(_sample, autograph=False)
    logits, memory = tf.function(read, autograph=False)(start_ids, {})
    state, text = (logits[:, -1], memory), prompt
    for first in range(0, length, _CHUNK):
        span = tf.constant([first, min(first + _CHUNK, length)])
        ids, state = sample(read, state, span, temperature, seed)
        text += "".join(vocabulary[index] for index in ids.numpy())
    return text


def _reader(run: Run) -> Any:
    """A function from new characters and the memory so far to the logits and the next memory."""
    if isinstance(run.model, Stack) and run.model.is_stateful:
        return run.model.advance
    if isinstance(run.model, GPT):
        return functools.partial(_read_with_caches, run.model)
    (window,) = run.preprocessing.shape

    def read_again(ids: tf.Tensor, memory: Any) -> Any:
        # Any other model shows no state, so its memory is the last window of text.
        empty = (tf.zeros([1, window], tf.int32), tf.constant(0))
        earlier, length = memory or empty
        text = tf.concat([earlier[:, :length], ids], axis=1)[:, -window:]
        length = tf.shape(text)[1]
        text = tf.ensure_shape(tf.pad(text, [[0, 0], [0, window - length]]), [1, window])
        return tf.gather(run.network(text), (length - 1)[None], axis=1), (text, length)

    return read_again


def _read_with_caches(model: GPT, ids: tf.Tensor, caches: Any) -> Any:
    """One character at a time, each attending to the keys and values of a window before it."""
    tokens, width = model.embedding.shape
    caches = caches or [KeyValueCache.empty(model.window, width)] * len(model.blocks)
    if ids.shape[1] == 1:
        return model.advance(ids, caches)
    start = (tf.zeros([1, 1, tokens]), caches)
    return tf.foldl(lambda last, id_: model.advance(id_[None, None], last[1]), ids[0], start)


def _sample(read: Any, state: Any, span: tf.Tensor, temperature: float, seed: int) -> Any:
    """The ids for a span of places in the text, and the logits and the memory to go on from."""
    first, stop = tf.unstack(span)

    def write_one(index: tf.Tensor, logits: tf.Tensor, memory: Any, written: tf.TensorArray) -> Any:
        scores = logits[:, 2:] - tf.reduce_max(logits[:, 2:])  # never the padding or unknown token
        if temperature > 1e-6:
            chosen = tf.random.stateless_categorical(
                scores / temperature, 1, ops.Key(seed, index).pair, tf.int32
            )
        else:
            chosen = tf.argmax(scores, axis=1, output_type=tf.int32)[:, None]
        logits, memory = read(chosen + 2, memory)
        return index + 1, logits[:, -1], memory, written.write(index - first, chosen[0, 0] + 2)

    start = (first, *state, tf.TensorArray(tf.int32, stop - first, element_shape=[]))
    _, logits, memory, written = tf.while_loop(lambda index, *_: index < stop, write_one, start)
    return written.stack(), (logits, memory)
