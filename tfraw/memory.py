"""Refuse work that cannot fit in memory, before any of it is allocated."""

import psutil

from tfraw.errors import TfrawError


def require(size: float, what: str, way_out: str) -> None:
    """Raise unless `size` bytes are free. `what` needs them; `way_out` says how to need less."""
    free = _free_bytes()
    if size > free:
        raise TfrawError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free; {way_out}"
        )


def require_for_data(size: float, what: str, way_out: str) -> None:
    """Data is held as it was read, as it is split, and in the input pipeline."""
    require(3 * size, what, way_out)


def _free_bytes() -> int:
    free: int = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):  # the cap that `ulimit -v` sets, where there is one
        process = psutil.Process()
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            free = min(free, max(0, cap - process.memory_info().vms))
    return free
