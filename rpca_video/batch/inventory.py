"""The results that an output folder holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rpca_video.report.document import Report
from rpca_video.results.record import read_report
from rpca_video.video import is_litter


def find_results(root: Path, expected: Iterable[Path]) -> Iterator[tuple[Path, Report]]:
    """Yield each result's path below `root`, and its report.

    `root` may be a home folder, so the search enters only subfolders that lead to an expected
    result, or that hold nothing but folders, as the mirror of an input tree does.
    """
    known = {folder for name in expected for folder in (name, *name.parents)}

    def search(branch: Path) -> Iterator[tuple[Path, Report]]:
        for entry in (root / branch).iterdir():
            name = branch / entry.name
            with suppress(OSError):  # Another user's folder, or one that has just gone.
                if not entry.is_dir() or (is_litter(entry) and name not in known):
                    continue
                if report := read_report(entry):
                    yield name, report
                elif name in known or _is_branch(entry):
                    yield from search(name)

    return search(Path())


def _is_branch(folder: Path) -> bool:
    entries = folder.iterdir()
    return not folder.is_symlink() and all(each.is_dir() or is_litter(each) for each in entries)
