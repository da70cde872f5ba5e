"""Faster forms of single ops, each with a name. docs/speed.md has what each one saves.

The ops are the definition, and know nothing of this package. A form either runs the definition in
a faster way, or restates it, and then stands in only while `self_check` finds that the two agree.
"""

# Importing a form registers it. Of two for one op, the first that applies is taken.
from tfraw.tuned import (  # noqa: F401
    bfloat16,
    convolution,
    dropout,
    fourier,
    normalization,
    orthogonalization,
    products,
    recurrence,
    updates,
)
from tfraw.tuned.registry import TRICKS, choose, described, plain, taken_in, using

__all__ = ["TRICKS", "choose", "described", "plain", "taken_in", "using"]
