"""A result is built in a hidden folder beside its place, and renamed into it when whole.

The hidden folder holds `new`, the result being built, and during a replacement `old/<name>`,
the earlier one. Whoever holds its lock and finds it there knows that its maker died, and can
finish or undo the replacement from any point.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rpca_video.errors import OutputError, writing_to
from rpca_video.results.record import own_files

PREFIX = ".rpca-video-"
LOCK_SUFFIX = ".lock"


@contextmanager
def workspace(target: Path) -> Iterator[Path]:
    """Wait until no other run works on `target`, and lend an empty hidden folder beside it."""
    target = target.resolve()
    # A digest, because the name may be as long as the file system allows. Folded, because
    # names that differ in case are one folder on some systems.
    digest = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:16]
    hidden = target.with_name(PREFIX + digest)
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(hidden, wait=True):
        _settle(hidden)
        try:
            (hidden / "new").mkdir(parents=True)
            yield hidden / "new"
        finally:
            _settle(hidden)


def publish(staged: Path, target: Path) -> None:
    """Put a workspace in the place of `target`, whose foreign files will be kept."""
    target = target.resolve()
    files = [path for path in staged.rglob("*") if path.is_file()]
    for file in files:
        flush_to_disk(file)
    if target.exists():
        ours = set(own_files(target))
        for place in (target / file.relative_to(staged) for file in files):
            for path in {place, place.parent} - ours:
                if os.path.lexists(path) and (path == place or not path.is_dir()):
                    raise OutputError(f"{path} was not written by rpca-video; move it away")
        old = staged.with_name("old")
        old.mkdir()
        target.rename(old / target.name)
    staged.rename(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Lend a draft that takes the place of a file once it is whole. Other runs wait meanwhile."""
    with writing_to(path), workspace(path) as staged:
        draft = staged / path.name
        yield draft
        flush_to_disk(draft)
        draft.replace(path)


def flush_to_disk(file: Path) -> None:
    """Without this, a power cut could keep a rename and lose the contents."""
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())


def sweep(folder: Path) -> None:
    """Clear up after dead runs in `folder`, and leave living ones alone."""
    for hidden in {path.with_suffix("") for path in folder.glob(f"{PREFIX}*")}:
        with suppress(Timeout), _locked(hidden, wait=False):
            _settle(hidden)


@contextmanager
def _locked(hidden: Path, *, wait: bool) -> Iterator[None]:
    file = hidden.with_suffix(LOCK_SUFFIX)
    with FileLock(file, blocking=wait):  # The system releases it when its holder dies.
        try:
            yield
        finally:
            # Safe while held: a waiter sees that its file is gone and makes another.
            with suppress(OSError):
                file.unlink()


def _settle(hidden: Path) -> None:
    """Complete or undo a replacement, then remove the hidden folder."""
    for earlier in list(hidden.glob("old/*")):
        target = hidden.with_name(earlier.name)
        if target.exists():
            for file in own_files(earlier):
                file.unlink(missing_ok=True)
                if file.parent != earlier:
                    with suppress(OSError):  # Succeeds with a frame folder's last file.
                        file.parent.rmdir()
            _move_contents(earlier, target)
        else:
            earlier.rename(target)
    if hidden.exists():
        shutil.rmtree(hidden)


def _move_contents(source: Path, destination: Path) -> None:
    for entry in list(source.iterdir()):
        place = destination / entry.name
        if entry.is_dir() and place.is_dir():
            _move_contents(entry, place)
        else:
            entry.rename(place)
