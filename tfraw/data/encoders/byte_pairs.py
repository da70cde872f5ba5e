"""Byte-pair encoding (Sennrich and others, 2016): frequent runs of characters become one token."""

import functools
import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import regex

# No token reaches across two of these: a word or a run of marks with its space, or one character.
_WORD = regex.compile(r" ?[\p{L}\p{M}]{1,30}| ?\p{P}{1,4}|.", regex.DOTALL)


def learn(text: str, vocabulary: tuple[str, ...], count: int) -> tuple[str, ...]:
    """The vocabulary with up to `count` more tokens, each the commonest pair of earlier ones."""
    occurrences, known = Counter(_WORD.findall(text)), dict.fromkeys(vocabulary)
    spellings = {word: list(word) for word in occurrences if set(word) <= known.keys()}
    pairs: Counter[tuple[str, str]] = Counter()
    words_with: dict[tuple[str, str], set[str]] = defaultdict(set)
    queue: list[tuple[int, tuple[str, str]]] = []  # commonest first, with stale counts among them

    def tally(word: str, sign: int) -> None:
        for pair in itertools.pairwise(spellings[word]):
            pairs[pair] += sign * occurrences[word]
            words_with[pair].add(word)
            heapq.heappush_max(queue, (pairs[pair], pair))

    for word in spellings:
        tally(word, 1)
    while queue and len(known) < len(vocabulary) + count:
        times, pair = heapq.heappop_max(queue)
        if times == pairs[pair] > 1:
            known["".join(pair)] = None
            for word in words_with.pop(pair):
                tally(word, -1)
                spellings[word] = _merged(spellings[word], "".join(pair))
                tally(word, 1)
    return tuple(known)


def split(text: str, id_of: Mapping[str, int]) -> Iterator[str]:
    """A text's tokens. Within a word, pairs merge in the order in which they were learnt."""

    @functools.cache
    def tokens_of(word: str) -> list[str]:
        tokens = list(word)
        while joined := [a + b for a, b in itertools.pairwise(tokens) if a + b in id_of]:
            tokens = _merged(tokens, min(joined, key=id_of.__getitem__))
        return tokens

    return itertools.chain.from_iterable(tokens_of(word[0]) for word in _WORD.finditer(text))


def _merged(tokens: list[str], new: str) -> list[str]:
    merged = tokens[:1]
    for token in tokens[1:]:
        merged[-1:] = [new] if merged[-1] + token == new else [merged[-1], token]
    return merged
