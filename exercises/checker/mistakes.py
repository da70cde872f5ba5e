"""Recognise the usual mistakes from the error that they lead to."""

import re

import numpy as np

from tfraw.study.checks.causes import KEEPDIMS


def close(got: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    size = max(1.0, np.abs(np.nan_to_num(expected)).max())
    return got.shape == expected.shape and np.allclose(  # a wrong answer's NaN matches a NaN
        got, expected, rtol=0, atol=tolerance * size, equal_nan=True
    )


def from_error(error: BaseException) -> str | None:
    """What probably raised this error, if it is one of the usual things."""
    if isinstance(error, SystemExit):
        return "An answer must not end the program. Take out the exit."
    message = str(error)
    if "ellipsis" in message.lower():
        return "A ... is still to be filled in."
    if re.search("Matrix size-incompatible|mismatch in its core|In.0. mismatch", message):
        return (
            "In a @ b, a needs as many columns as b has rows. Is one to be transposed, or has "
            "a step such as VALID padding made one too small?"
        )
    if "output size would be negative" in message:
        return "The image is now smaller than the kernel. VALID padding shrinks it; SAME does not."
    if re.search("Incompatible shapes|broadcast", message):
        return f"Two shapes do not broadcast: they are lined up from the right. {KEEPDIMS}"
    return None
