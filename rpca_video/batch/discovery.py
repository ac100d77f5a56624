"""Finding the clips under the paths on the command line, and naming their result folders."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from rpca_video.errors import InputError, RpcaVideoError, explain
from rpca_video.options import LIVE_OUTPUTS, BatchOptions
from rpca_video.output.html.index import INDEX_NAME
from rpca_video.output.record import (
    FRAME_COLUMNS,
    FRAMES_NAME,
    read_any_report,
    read_report,
    recorded_outputs,
)
from rpca_video.output.summary_table import SUMMARY_NAME
from rpca_video.pipeline.job import origin
from rpca_video.video import (
    CLIP_SUFFIXES,
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    channels_of,
    is_frame_folder,
    is_hidden_or_system,
    natural_key,
)
from rpca_video.video.paths import files_in, frames_path


class FoundClip(NamedTuple):
    path: Path
    branch: Path = Path()  # The subfolder in which it was found, mirrored in the results.
    channel: int | None = None  # Of a stack that has several.


@dataclass
class SearchResult:
    inputs: list[FoundClip] = field(default_factory=list)
    failures: list[tuple[Path, RpcaVideoError]] = field(default_factory=list)


def find_inputs(paths: Sequence[Path], options: BatchOptions) -> SearchResult:
    """List every clip once, in natural order. What is named on the command line always counts."""
    search = _Search(options)
    for path in paths:
        # Run again, `separate *` names the folder of results too.
        optional = len(paths) > 1 and path.absolute() == options.folder.absolute()
        search.met_outputs = False
        if not search.visit(path, Path(), named=True) and not optional:
            remedy = "check the name" if options.recursive else "--recursive searches subfolders"
            if search.met_outputs:
                remedy = "what rpca-video wrote there is an input only if you name it"
            search.found.failures.append((path, InputError(f"{path}: has no clips; {remedy}")))
    return search.found


class _Search:
    def __init__(self, options: BatchOptions) -> None:
        self.found = SearchResult()
        self.met_outputs = False
        self._recursive = options.recursive
        self._seen: set[Path] = set()

    def visit(self, path: Path, branch: Path, *, named: bool = False) -> bool:
        """Collect the clips at or under `path`, and tell whether there was anything."""
        try:
            # A link to a folder is searched once, so a loop ends. Links to files are inputs.
            place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
            if place in self._seen:
                return True
            self._seen.add(place)
            if not path.is_dir():
                self.found.inputs.append(FoundClip(path, branch))
                return True
            return self._search_folder(path, branch, named)
        except (OSError, RuntimeError) as error:  # The latter for a loop of links.
            self.found.failures.append((path, explain(error)))
            return True

    def _search_folder(self, folder: Path, branch: Path, named: bool) -> bool:
        frames = frames_path(folder)
        if report := read_report(folder):
            outputs = {output.path for output in recorded_outputs(folder, report)}
        else:
            outputs = _recording_outputs(folder)
        self.met_outputs |= bool(outputs)
        # A lone picture that a search comes across is no clip, and no failure either.
        one_clip = not outputs and is_frame_folder(frames)
        one_clip = one_clip and (named or len(files_in(frames, IMAGE_SUFFIXES)) > 1)
        if one_clip:
            self.found.inputs.append(FoundClip(folder, branch))
            if frames != folder or not self._recursive:
                return True  # The rest of a CDnet sequence is its truth.
        below = branch if named else branch / folder.name
        # Videos that lie among frames are clips of their own; TIFFs there are frames.
        suffixes = VIDEO_SUFFIXES if one_clip else CLIP_SUFFIXES
        entries = [entry for entry in self._entries(folder, suffixes) if entry not in outputs]
        visited = [self.visit(entry, below) for entry in entries]
        return one_clip or any(visited)

    def _entries(self, folder: Path, suffixes: frozenset[str]) -> Iterator[Path]:
        for entry in sorted(folder.iterdir(), key=natural_key):
            if is_hidden_or_system(entry):
                continue
            if self._recursive if entry.is_dir() else entry.suffix.lower() in suffixes:
                yield entry


def _recording_outputs(folder: Path) -> set[Path]:
    """Return the outputs in `folder` if it is a recording or one of its segments."""
    if not _is_frame_table(folder / FRAMES_NAME):
        reports = (read_any_report(place) or {} for place in (folder, folder.parent))
        if not any("stream" in report for report in reports):
            return set()
    return {entry for entry in folder.iterdir() if entry.stem in LIVE_OUTPUTS}


def _is_frame_table(path: Path) -> bool:
    header = ",".join(FRAME_COLUMNS).encode()
    try:
        with path.open("rb") as file:
            return file.read(len(header)) == header
    except OSError:
        return False


def by_channel(inputs: Sequence[FoundClip], wanted: int | None) -> list[FoundClip]:
    """Put each channel of a stack that has several, or the `wanted` one, in the stack's place."""
    clips = []
    for item in inputs:
        channels = channels_of(item.path)
        chosen = [wanted] if channels and wanted else channels
        clips += [item._replace(channel=channel) for channel in chosen] or [item]
    return clips


def name_results(inputs: Sequence[FoundClip], root: Path) -> list[Path]:
    """Return a different path below `root` for each input, none of them inside another."""
    reserved = {_key(Path(name)) for name in (SUMMARY_NAME, INDEX_NAME)}
    reserved |= {_key(folder) for item in inputs for folder in (item.branch, *item.branch.parents)}
    by_name = defaultdict(list)
    for item in inputs:
        by_name[_key(item.branch / _stem(item))].append(item)

    names: dict[FoundClip, Path] = {}
    for key, group in by_name.items():
        for item in group:
            name = item.branch / _stem(item)
            # A result keeps its name when a later input has the same, so it is not made twice.
            if key not in reserved and (len(group) == 1 or _owns(item, root / name)):
                names[item] = name
                break
    taken = reserved | set(by_name)
    for group in by_name.values():
        suffixes = Counter(item.path.suffix.casefold() for item in group)
        for item in sorted(set(group) - names.keys()):
            options = _longer_names(item, by_suffix=suffixes[item.path.suffix.casefold()] == 1)
            names[item] = next(name for name in options if _key(name) not in taken)
            taken.add(_key(names[item]))
    return [names[item] for item in inputs]


def _stem(item: FoundClip) -> str:
    path = item.path
    if item.channel:
        return f"{path.stem}-channel{item.channel}"
    if path.is_dir():
        return path.resolve().name if path.name in ("", "..") else path.name
    return path.stem if path.stem.strip(".") else path.name


def _longer_names(item: FoundClip, *, by_suffix: bool) -> Iterator[Path]:
    """a.mp4 beside a.mov is `a-mp4`; east/a.mp4 beside west/a.mp4 is `east-a`."""
    stem = _stem(item)
    if by_suffix and item.path.suffix and not item.path.is_dir():
        name = f"{stem}-{item.path.suffix[1:]}"
    else:
        name = f"{item.path.absolute().parent.resolve().name}-{stem}"
    yield item.branch / name
    yield from (item.branch / f"{name}-{number}" for number in count(2))


def _owns(item: FoundClip, folder: Path) -> bool:
    """Tell whether the result in `folder` was made from this input."""
    report = read_report(folder)
    return report is not None and report.get("origin") == origin(item.path, folder)


def _key(name: Path) -> str:
    """Names with the same key are one folder on macOS or Windows."""
    return unicodedata.normalize("NFC", name.as_posix()).casefold()
