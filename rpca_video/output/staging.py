"""A result is built in a hidden folder beside its place, and renamed into it when whole.

The hidden folder holds `new`, the result being built, and during a replacement `old/<name>`,
the earlier one. If the folder exists when its lock is acquired, the run that made it has died,
and the replacement can be finished or undone from any point. A file `finished` says that `new`
is whole but could not be renamed; it then waits for the next run.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from rpca_video.errors import OutputError, writing_to
from rpca_video.output.permissions import inherit_permissions
from rpca_video.output.record import REPORT_NAME, own_files, read_report

PREFIX = ".rpca-video-"
LOCK_SUFFIX = ".lock"
FINISHED_NAME = "finished"
# Seconds before each new try. Windows refuses to rename, delete or open a file that another
# program has open, and virus scanners and indexers open every new file for a moment.
RETRY_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 3.2)


class InUseError(OutputError):
    """The system goes on refusing to replace a file or folder."""


@contextmanager
def workspace(target: Path, fingerprint: str | None = None) -> Iterator[Path]:
    """Wait until no other run works on `target`, and lend a hidden folder beside it.

    The folder is empty, unless an earlier run left a finished result with this fingerprint.
    """
    target = target.resolve()
    # A digest, because the name may be as long as the file system allows. Folded, because
    # names that differ in case are one folder on some systems.
    digest = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:16]
    hidden = target.with_name(PREFIX + digest)
    staged, recover = hidden / "new", partial(_recover, hidden)
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(hidden, wait=True):
        waiting = read_report(staged)
        if not waiting or waiting["fingerprint"] != fingerprint:
            (hidden / FINISHED_NAME).unlink(missing_ok=True)
        _retry(recover)
        try:
            # On Windows, 700 sets an access list that the result would take along.
            private = target.exists() and os.name == "posix"
            hidden.mkdir(0o700 if private else 0o777, exist_ok=True)
            staged.mkdir(exist_ok=True)
            (hidden / FINISHED_NAME).unlink(missing_ok=True)
            yield staged
        finally:
            _retry(recover)


def publish(staged: Path, target: Path) -> None:
    """Put a workspace in the place of `target`, whose foreign files will be kept."""
    place = target.resolve()
    files = [path for path in staged.rglob("*") if path.is_file()]
    if place.exists():
        _protect_foreign_files(place, [place / file.relative_to(staged) for file in files])
        inherit_permissions(staged, place)
    try:
        for file in files:
            _retry(partial(flush_to_disk, file))
        if place.exists():
            _set_aside(place, staged.with_name("old"))
        _retry(partial(staged.rename, place))
    except PermissionError as error:
        staged.with_name(FINISHED_NAME).touch()
        raise InUseError(
            f"cannot move the result into {target}: {error.strerror}; it is kept in {staged}, "
            "so close any program that uses either folder and run again"
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Lend a draft that takes the place of a file once it is whole. Other runs wait meanwhile."""
    with writing_to(path), workspace(path) as staged:
        draft, place = staged / path.name, path.resolve()
        yield draft
        if place.exists():
            inherit_permissions(draft, place)
        try:
            _retry(partial(flush_to_disk, draft))
            _retry(partial(draft.replace, place))
        except PermissionError as error:
            raise InUseError(
                f"cannot replace {path}: {error.strerror}; close any program that uses it and "
                "run again"
            ) from error


def flush_to_disk(file: Path) -> None:
    """Without this, a power cut could keep a rename and lose the contents."""
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())


def sweep(folder: Path) -> None:
    """Clear up after dead runs in `folder`, and leave living ones and other users' alone."""
    for hidden in {path.with_suffix("") for path in folder.glob(f"{PREFIX}*")}:
        with suppress(Timeout, PermissionError), _locked(hidden, wait=False):
            _recover(hidden)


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


def _retry(action: Callable[[], object]) -> None:
    for pause in RETRY_PAUSES:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause)
    action()


def _protect_foreign_files(result: Path, new_files: list[Path]) -> None:
    """Raise if something of the user's is where a new file is to be, or guards an old one."""
    ours = set(own_files(result))
    for folder in {file.parent for file in ours}:
        if not os.access(folder, os.W_OK):
            raise OutputError(f"{folder} is read-only; make it writable, or choose another -o")
    for file in new_files:
        if file.parent in ours:  # A link or a file that goes; its target is left alone.
            continue
        for path in {file, file.parent} - ours:
            shared_folder = path != file and path.is_dir() and not path.is_symlink()
            if os.path.lexists(path) and not shared_folder:
                raise OutputError(f"{path} was not written by rpca-video; move it away")


def _set_aside(result: Path, old: Path) -> None:
    old.mkdir(exist_ok=True)
    report = result / REPORT_NAME
    if report.is_symlink():  # It must still name the result's files from its new place.
        Path(shutil.copy(report, old.parent)).replace(report)
    _retry(partial(result.rename, old / result.name))


def _recover(hidden: Path) -> None:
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
    if hidden.exists() and not (hidden / FINISHED_NAME).exists():
        shutil.rmtree(hidden)


def _move_contents(source: Path, destination: Path) -> None:
    for entry in list(source.iterdir()):
        place = destination / entry.name
        if entry.is_dir() and not entry.is_symlink() and place.is_dir():
            _move_contents(entry, place)
        else:
            entry.rename(place)
