"""A folder name for each input's result: its stem, or more where stems would collide."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from rpca_video.batch.discovery import Input
from rpca_video.batch.index import INDEX_NAME
from rpca_video.batch.table import SUMMARY_NAME
from rpca_video.pipeline.job import origin
from rpca_video.results.record import read_report


def name_results(inputs: Sequence[Input], root: Path) -> list[Path]:
    """Return a different path below `root` for each input, none of them inside another."""
    reserved = {_key(Path(name)) for name in (SUMMARY_NAME, INDEX_NAME)}
    reserved |= {_key(folder) for item in inputs for folder in (item.branch, *item.branch.parents)}
    rivals = defaultdict(list)
    for item in inputs:
        rivals[_key(item.branch / _stem(item.path))].append(item)

    names: dict[Input, Path] = {}
    for key, group in rivals.items():
        for item in group:
            name = item.branch / _stem(item.path)
            # A result keeps its name when a rival turns up later, so that it is not made twice.
            if key not in reserved and (len(group) == 1 or _owns(item, root / name)):
                names[item] = name
                break
    taken = reserved | set(rivals)
    for group in rivals.values():
        suffixes = Counter(item.path.suffix.casefold() for item in group)
        for item in sorted(set(group) - names.keys()):
            options = _longer_names(item, by_suffix=suffixes[item.path.suffix.casefold()] == 1)
            names[item] = next(name for name in options if _key(name) not in taken)
            taken.add(_key(names[item]))
    return [names[item] for item in inputs]


def _stem(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name if path.name in ("", "..") else path.name
    return path.stem if path.stem.strip(".") else path.name


def _longer_names(item: Input, *, by_suffix: bool) -> Iterator[Path]:
    """a.mp4 beside a.mov is `a-mp4`; east/a.mp4 beside west/a.mp4 is `east-a`."""
    stem = _stem(item.path)
    if by_suffix and item.path.suffix and not item.path.is_dir():
        name = f"{stem}-{item.path.suffix[1:]}"
    else:
        name = f"{item.path.absolute().parent.resolve().name}-{stem}"
    yield item.branch / name
    yield from (item.branch / f"{name}-{number}" for number in count(2))


def _owns(item: Input, folder: Path) -> bool:
    report = read_report(folder)
    return report is not None and report.get("origin") == origin(item.path, folder)


def _key(name: Path) -> str:
    """Names with the same key are one folder on macOS or Windows."""
    return unicodedata.normalize("NFC", name.as_posix()).casefold()
