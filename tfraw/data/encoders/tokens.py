"""Text to token ids: words for classifying, characters for predicting the next one."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import regex

from tfraw import memory
from tfraw.config.settings import Settings
from tfraw.data.dataset import PADDING, UNKNOWN, Dataset, Preprocessing, Split
from tfraw.data.encoders import byte_pairs
from tfraw.errors import TfrawError
from tfraw.tasks.classify import NO_TARGET, NextToken

MAX_WORDS, WINDOW, VOCABULARY_SIZE = 200, 64, 20_000  # the defaults
NOT_UTF8 = "it is not UTF-8 text; name its `encoding`, such as cp1252 or utf-16"

# Scripts that put no spaces between words are read a character at a time.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
_TOKEN = regex.compile(rf"{_LETTERS}(?:'{_LETTERS})*|(?=\S)\X", regex.V1)


def read_file(path: Path, encoding: str | None = None) -> str:
    size = path.stat().st_size
    memory.require_for_data(10 * size, f"{path}, {size:,} bytes of text,", "use a part of it")
    with _opened(path, encoding, None) as file:
        return file.read()


def read_head(path: Path, encoding: str | None) -> str:
    """Its first lines: enough to see how a table was saved."""
    with _opened(path, encoding, "") as file:
        lines = file.readlines(400_000)
        head = "".join(lines + file.readlines(4 * len(lines[0])) if lines else ())
    if "\0" in head:
        raise TfrawError(f"cannot read {path}: {NOT_UTF8}")
    return head.removeprefix("\ufeff")


@contextmanager
def _opened(path: Path, encoding: str | None, newline: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline=newline) as file:
            yield file
    except UnicodeError:
        cause = f"it is not {encoding}; check `encoding`" if encoding else NOT_UTF8
        raise TfrawError(f"cannot read {path}: {cause}") from None


def fit(texts: Iterable[str], settings: Settings) -> dict[str, Any]:
    """The fields of a `Preprocessing`, for labelled texts."""
    split = [words(text, settings.max_length or MAX_WORDS) for text in texts]
    size = settings.vocabulary_size or VOCABULARY_SIZE
    if len(vocabulary := commonest(itertools.chain.from_iterable(split), size)) == 2:
        raise TfrawError(
            f"every training text in {settings.dataset} is empty; is it the right `text_column`?"
        )
    return {"shape": (max(map(len, split)),), "dtype": "int32", "vocabulary": vocabulary}


def words(text: str, most: int) -> list[str]:
    """The first words and punctuation marks of a text, in lower case."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return [match[0] for match in itertools.islice(_TOKEN.finditer(text), most)]


def commonest(tokens: Iterable[str], size: int) -> tuple[str, ...]:
    """A vocabulary: the padding and unknown tokens, then the `size` commonest of `tokens`."""
    return (PADDING, UNKNOWN, *(token for token, _ in Counter(tokens).most_common(size)))


def encode_words(texts: Sequence[str], preprocessing: Preprocessing) -> np.ndarray:
    """Token ids, [texts, length]: each text cut to the length, or padded with zeros at its end."""
    (length,) = preprocessing.shape
    memory.require(
        8 * len(texts) * length, f"{len(texts):,} texts of {length:,} words", "lower `max_length`"
    )
    id_of = {token: index for index, token in enumerate(preprocessing.vocabulary)}
    ids = np.zeros([len(texts), length], np.int32)
    for row, text in zip(ids, texts, strict=True):
        tokens = words(text, length)
        row[: len(tokens)] = [id_of.get(token, 1) for token in tokens]
    return ids


def encode_characters(text: str, vocabulary: Sequence[str]) -> np.ndarray:
    """An id for each character, or for each run of them that the vocabulary has as one token."""
    id_of = {token: index for index, token in enumerate(vocabulary)}
    has_pairs = any(len(token) > 1 for token in vocabulary[2:])
    tokens = byte_pairs.split(text, id_of) if has_pairs else text
    return np.fromiter(map(id_of.get, tokens, itertools.repeat(1)), np.int32)


def encode_passage(text: str, data: Preprocessing, is_prompt: bool = False) -> np.ndarray:
    """Running text for a language model, by its tokenizer or else by its vocabulary."""
    if data.tokenizer:
        return data.tokenizer.encode(text, is_prompt)
    return encode_characters(text, data.vocabulary)


def encode_text(text: str, data: Preprocessing) -> np.ndarray:
    """One input. For a language model it is the end of the text, which `padded` then fills up."""
    if data.kind == "words":
        return encode_words([text], data)[0]
    if not len(ids := encode_passage(text, data, is_prompt=True)[-data.shape[0] :]):
        raise TfrawError("the text is empty")
    return ids


def padded(example: np.ndarray, data: Preprocessing) -> np.ndarray:
    """At the network's length. No output of a language model depends on what comes after it."""
    return np.pad(example, (0, data.shape[0] - len(example))) if data.is_text else example


def next_character_windows(text: str, preprocessing: Preprocessing) -> Split:
    """Consecutive windows of a text; each character's target is the one after it."""
    if len(ids := encode_passage(text, preprocessing)) < 2:
        raise TfrawError("the text has no next character to predict; give a longer one")
    (length,) = preprocessing.shape
    missing = -(len(ids) - 1) % length
    inputs = np.pad(ids[:-1], (0, missing))
    targets = np.pad(ids[1:], (0, missing), constant_values=NO_TARGET)
    return Split(inputs.reshape(-1, length), targets.reshape(-1, length))


def character_dataset(text: str, settings: Settings, like: Preprocessing | None) -> Dataset:
    """Validate on the first 5% of a text, train on the next 85%, and test on the last tenth.

    The parts are contiguous: with shuffled windows, a test passage would have its own neighbours
    in the training set.
    """
    window = settings.max_length or WINDOW
    text = text[: settings.max_examples * window] if settings.max_examples else text
    least = max(100, 2 * window)
    if len(text) < least:
        raise TfrawError(
            f"the text has {len(text):,} characters, and windows of {window:,} need at least "
            f"{least:,}; give a longer text, or lower `max_length`"
        )
    first, second = len(text) * 5 // 100, len(text) * 90 // 100
    parts = text[first:second], text[:first], text[second:]
    vocabulary = commonest(parts[0], settings.vocabulary_size or VOCABULARY_SIZE)
    if settings.byte_pairs and not like:
        vocabulary = byte_pairs.learn(parts[0], vocabulary, settings.byte_pairs)
    preprocessing = like or Preprocessing(
        "characters",
        (window,),
        NextToken(vocabulary, window=window),
        "int32",
        vocabulary=vocabulary,
    )
    train, validation, test = (next_character_windows(part, preprocessing) for part in parts)
    task = preprocessing.task.with_baseline(train.targets)
    size = len(parts[2]) / (1 + np.count_nonzero(test.targets != NO_TARGET))
    note = f"losses are per token, which in the test text is {size:.2f} characters"
    notes = (note,) if size > 1 else ()
    return Dataset(train, validation, test, replace(preprocessing, task=task), notes)
