"""The limits that a container or a job scheduler sets through Linux's control groups."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIPS = Path("/proc/self/cgroup")


def memory_limit() -> float:
    """Return the bytes that this process's group may hold; infinity if nothing limits them."""
    limits = [math.inf]
    for folder in _folders("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # No such file, or "max".
                limits.append(int((folder / name).read_text()))
    return min(limits)


def cpu_quota() -> float:
    """Return how many cores' worth of time the group may use; infinity if nothing limits it."""
    quotas = [math.inf]
    for folder in _folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                quotas.append(quota / period if quota > 0 else math.inf)
    return min(quotas)


def _folders(controller: str) -> Iterator[Path]:
    """Yield the process's groups and their parents, in version 2 and in version 1."""
    with suppress(OSError):
        for line in MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, group = MOUNT / (controllers and controller), Path(path.lstrip("/"))
                yield from (root / folder for folder in (group, *group.parents))
