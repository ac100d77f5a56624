"""Keeping permissions: a replaced file or result is never more readable than it was."""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def inherit_permissions(new: Path, old: Path) -> None:
    """Give `new`, and all in it, the permissions of the entry of the same name in `old`.

    A new entry is closed to the group, or to others, if any entry of its old folder was.
    """
    if new.is_dir():
        old_entries = {path.name: path for path in old.iterdir() if path.exists()}
        closed = 0
        for path in old_entries.values():
            closed |= closed_to(path)
        for entry in new.iterdir():
            earlier = old_entries.get(entry.name)
            if earlier and earlier.is_dir() == entry.is_dir():
                inherit_permissions(entry, earlier)
            elif entry.stat().st_mode & closed:
                entry.chmod(entry.stat().st_mode & ~closed)
    _copy_permissions(new, old)


def closed_to(path: Path) -> int:
    """Return all the mode bits of the group, and of others, if they may not read `path`."""
    mode = path.stat().st_mode
    return (0 if mode & stat.S_IRGRP else stat.S_IRWXG) | (
        0 if mode & stat.S_IROTH else stat.S_IRWXO
    )


def _copy_permissions(new: Path, old: Path) -> None:
    fresh, earlier = new.stat(), old.stat()
    same_owners = (fresh.st_uid, fresh.st_gid) == (earlier.st_uid, earlier.st_gid)
    if same_owners and fresh.st_mode == earlier.st_mode and new.is_file():
        return  # A change would spoil the file's recorded dates.
    mode = earlier.st_mode | (fresh.st_mode & stat.S_IRWXU)  # Its owner can still replace it.
    with suppress(OSError):  # FAT and some network shares have no permissions to set.
        shutil.copystat(old, new)  # For Linux's access control lists.
        os.utime(new, ns=(fresh.st_atime_ns, fresh.st_mtime_ns))
    if not same_owners:
        with suppress(OSError):  # Only a member can give a file to a group, and root to a user.
            os.chown(new, -1, earlier.st_gid)
            os.chown(new, earlier.st_uid, -1)
        if new.stat().st_gid != earlier.st_gid:  # The group that it has now were others before.
            mode = (mode & ~stat.S_IRWXG) | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):
        new.chmod(mode)
