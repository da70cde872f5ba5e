"""A deep network repeats its blocks. The tools show the first of a kind, and fold the rest away."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

_BLOCK = re.compile(r"(?:^|/)(\w*block\d+)/")


class Fold(NamedTuple):
    like: str  # the block that is shown
    blocks: tuple[str, ...]  # those that do the same, each with weights of its own

    @property
    def name(self) -> str:
        return " to ".join(dict.fromkeys([self.blocks[0], self.blocks[-1]]))

    def __str__(self) -> str:
        return f"{len(self.blocks)} more like {self.like}"


def block_of(name: str) -> str | None:
    """The name scope such as block3 or stage1_block2 that an op is in."""
    return found[1] if (found := _BLOCK.search(name)) else None


def folds(ops: Iterable[tuple[str, Any]], shown: str | None = None) -> dict[str | None, Fold]:
    """The fold of each block that repeats the one before it, given each op's name and form.

    `shown` is a block to show in place of the first of its kind.
    """
    forms: dict[str, list[str]] = defaultdict(list)
    for name, form in ops:
        if block := block_of(name):
            forms[block].append(repr(form))
    runs: list[list[str]] = []
    for block in forms:
        if runs and sorted(forms[block]) == sorted(forms[runs[-1][0]]):
            runs[-1].append(block)
        else:
            runs.append([block])
    found: dict[str | None, Fold] = {}
    for run in runs:
        place = run.index(shown) if shown in run else 0
        for blocks in (run[:place], run[place + 1 :]):
            found |= dict.fromkeys(blocks, Fold(run[place], tuple(blocks)))
    return found
