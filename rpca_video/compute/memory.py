"""How much memory this process can count on."""

from __future__ import annotations

import sys

import psutil

from rpca_video.compute import cgroups

_share: int | None = None


def available_memory() -> int:
    """Return the free bytes: the machine's, or fewer under a container's or a job's limit."""
    free: list[float] = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            free.append(address_space - used.vms)
        free.append(cgroups.memory_limit() - used.rss)
    return max(0, int(min(free)))


def default_memory(limit: int | None = None) -> int:
    """Half of what there is, which leaves the other half to codecs and other programs."""
    return limit // 2 if limit else _share or available_memory() // 2


def share_memory(size: int) -> None:
    """Make `size` this process's default, as its share of a batch."""
    global _share
    _share = size


def reuse_freed_memory() -> None:
    """Have glibc keep freed arrays for the next ones, rather than take fresh pages each time.

    It keeps up to twice the largest block under 32 MB that it has seen freed; see mallopt(3).
    """
    bytes(30 * 2**20)
