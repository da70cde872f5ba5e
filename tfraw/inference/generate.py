"""Write text with a language model."""

import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tfraw.config.settings import AMOUNT, COUNT, SHARE, WHOLE
from tfraw.data.dataset import Preprocessing
from tfraw.data.encoders.tokens import encode_passage
from tfraw.errors import TfrawError, TfrawWarning, listed
from tfraw.inference.decoding import tokens_after
from tfraw.inference.run import RunLike, open_run
from tfraw.inference.sampling import Sampling

_MOST_TOKENS, _USUAL_LENGTH = 10_000_000, 400


def generate(
    run: RunLike,
    prompt: str = "",
    length: int | None = None,
    temperature: float = 0.8,
    seed: int = 0,
    model: Any = None,
    task: Any = None,
    *,
    top_k: int | None = None,
    top_p: float | None = None,
    chat: bool = False,
    on_text: Callable[[str], object] = lambda _: None,
) -> str:
    """The prompt and up to `length` more tokens. At temperature 0 each is simply the likeliest.

    A published model stops at its end token. With `chat`, the prompt is a message to an instruct
    model, and the text is only the reply. `on_text` gets each piece of the text as it is written.
    """
    sampling = Sampling(
        AMOUNT.check("temperature", temperature),
        None if top_k is None else COUNT.check("top_k", top_k),
        None if top_p is None else SHARE.check("top_p", top_p),
    )
    WHOLE.check("seed", seed)
    if length is not None and COUNT.check("length", length) > _MOST_TOKENS:
        raise TfrawError(f"`length` is {length:,}; the most is {_MOST_TOKENS:,}")
    run = open_run(run, model, task)
    data = run.preprocessing
    if data.kind != "characters":
        raise TfrawError(
            f"{run.settings.model} reads {data.kind}, and cannot write; "
            "train `model=gpt`, or use predict"
        )
    start = _encoded(prompt, data, chat)
    if sizes := run.settings.sizes:
        length = _within_context(len(start), length, sizes["context"])
    ids = tokens_after(run.network, start, length or _USUAL_LENGTH, sampling, seed)
    if tokenizer := data.tokenizer:
        pieces = tokenizer.pieces(
            start, itertools.takewhile(lambda n: n not in tokenizer.end_ids, ids)
        )
    else:
        pieces = (data.vocabulary[index] for index in ids)
    text = []
    for piece in itertools.chain([] if chat else [prompt], pieces):
        on_text(piece)
        text.append(piece)
    return "".join(text)


def _encoded(prompt: str, data: Preprocessing, chat: bool) -> np.ndarray:
    """With no prompt, a text starts with the model's start token, or as a new line does."""
    tokenizer, vocabulary = data.tokenizer, data.vocabulary
    if chat:
        if not (tokenizer and tokenizer.chat_template):
            raise TfrawError(
                "this model has no chat template; drop `chat`, or pull an instruct model"
            )
        if not prompt:
            raise TfrawError("`chat` needs a `prompt` to reply to")
        return tokenizer.encode(tokenizer.as_chat(prompt))
    if tokenizer and not prompt and tokenizer.start_id is not None:
        return np.array([tokenizer.start_id], np.int32)
    if not tokenizer and (unseen := sorted(set(prompt) - set(vocabulary))):
        warnings.warn(
            f"the model never saw {listed(map(repr, unseen))}", TfrawWarning, stacklevel=3
        )
    start = prompt or ("\n" if "\n" in vocabulary else vocabulary[2])
    return encode_passage(start, data, is_prompt=True)


def _within_context(given: int, length: int | None, context: int) -> int:
    """A published model has never seen a position beyond its context."""
    room = context - given
    if room < (length or 1):
        way_out = f"shorten it, or set `length={room}`" if room > 0 else "shorten it"
        raise TfrawError(
            f"this model holds {context:,} tokens, and the prompt has {given:,}; {way_out}"
        )
    return length or min(room, _USUAL_LENGTH)
