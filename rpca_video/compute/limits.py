"""The memory and the cores that this process may use, also in a container."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP_MOUNT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIPS = Path("/proc/self/cgroup")

_share: int | None = None  # Bytes, in a worker of a batch.


def available_memory() -> int:
    """Return the free bytes: the machine's, or fewer under a container's or a job's limit."""
    free: list[float] = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            free.append(address_space - used.vms)
        free.append(_cgroup_memory_limit() - used.rss)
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


def cpu_quota() -> float:
    """Return how many cores' worth of time the group may use; infinity if nothing limits it."""
    quotas = [math.inf]
    for folder in _cgroup_folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                quotas.append(quota / period if quota > 0 else math.inf)
    return min(quotas)


def _cgroup_memory_limit() -> float:
    """Return the bytes that this process's group may hold; infinity if nothing limits them."""
    limits = [math.inf]
    for folder in _cgroup_folders("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # No such file, or "max".
                limits.append(int((folder / name).read_text()))
    return min(limits)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """Yield the process's groups and their parents, in version 2 and in version 1."""
    with suppress(OSError):
        for line in CGROUP_MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, group = CGROUP_MOUNT / (controllers and controller), Path(path.lstrip("/"))
                yield from (root / folder for folder in (group, *group.parents))
