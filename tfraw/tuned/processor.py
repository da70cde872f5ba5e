"""What this machine's processor can do, for the tricks that pay on only some."""

import functools

import numpy as np


@functools.cache
def has_avx512() -> bool:
    """As NumPy finds it, under the name X86_V4."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return "X86_V4" in [*extensions.get("baseline", ()), *extensions.get("found", ())]
