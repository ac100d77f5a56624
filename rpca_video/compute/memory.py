"""How much memory this process can count on."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")


def available_memory() -> int:
    """Return the free bytes: the machine's, or fewer under a container's or a job's limit."""
    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            free.append(address_space - used.vms)
        free += [limit - used.rss for limit in _cgroup_limits()]
    return max(0, int(min(free)))


def default_memory(limit: int | None = None) -> int:
    """Half of what there is, which leaves the other half to codecs and other programs."""
    return (limit or available_memory()) // 2


def reuse_freed_memory() -> None:
    """Have glibc keep freed arrays for the next ones, rather than take fresh pages each time.

    It keeps up to twice the largest block under 32 MB that it has seen freed; see mallopt(3).
    """
    bytes(30 * 2**20)


def _cgroup_limits() -> list[int]:
    """Return the memory limits of this process's control groups and of their parents."""
    limits = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                for name in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # No such file, or "max".
                        limits.append(int((CGROUPS / name).read_text()))
    return limits
