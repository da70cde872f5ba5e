"""Refuse work that cannot fit in memory, before any of it is allocated."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from tfraw.errors import TfrawError

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For each version of Linux's control groups: the limit, the use, and the cache that can be dropped.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require(size: float, what: str, way_out: str) -> None:
    """Raise unless `size` bytes are free. `what` needs them; `way_out` says how to need less."""
    free = free_bytes()
    if size > free:
        raise TfrawError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free; {way_out}"
        )


def require_for_data(size: float, what: str, way_out: str) -> None:
    """Data is held as it was read, as it is split, and in the input pipeline."""
    require(3 * size, what, way_out)


def free_bytes() -> int:
    free: int = min([psutil.virtual_memory().available, *_free_in_containers()])
    if hasattr(psutil, "RLIMIT_AS"):  # the cap that `ulimit -v` sets, where there is one
        process = psutil.Process()
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            free = min(free, max(0, cap - process.memory_info().vms))
    return free


def _free_in_containers() -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each one around it."""
    for line in _OWN_CGROUPS.read_text("utf-8").splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        for place in (Path(group), *Path(group).parents) if controller in _CGROUP_FILES else ():
            *files, cache = _CGROUP_FILES[controller]
            folder = _CGROUPS / controller / place.relative_to("/")
            with contextlib.suppress(OSError, ValueError):  # it has no limit, or "max"
                limit, used = (int((folder / file).read_bytes()) for file in files)
                statistics = (folder / "memory.stat").read_text("utf-8").split()
                yield max(0, limit - used + int(statistics[statistics.index(cache) + 1]))
