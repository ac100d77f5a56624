"""From the paths on a command line to the clips that they stand for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rpca_video.errors import InputError, RpcaVideoError, explain
from rpca_video.options import BatchOptions
from rpca_video.pipeline.job import frames_path
from rpca_video.results.record import read_report, recorded_outputs
from rpca_video.results.recordings import recorded_entries
from rpca_video.video import (
    CLIP_SUFFIXES,
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_frame_folder,
    is_litter,
    natural_key,
)
from rpca_video.video.paths import files_in


class Input(NamedTuple):
    path: Path
    branch: Path = Path()  # The subfolder in which it was found, mirrored in the results.


@dataclass
class Found:
    inputs: list[Input] = field(default_factory=list)
    failures: list[tuple[Path, RpcaVideoError]] = field(default_factory=list)


def find_inputs(paths: Sequence[Path], options: BatchOptions) -> Found:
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
        self.found = Found()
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
                self.found.inputs.append(Input(path, branch))
                return True
            return self._search_folder(path, branch, named)
        except (OSError, RuntimeError) as error:  # The latter for a loop of links.
            self.found.failures.append((path, explain(error)))
            return True

    def _search_folder(self, folder: Path, branch: Path, named: bool) -> bool:
        frames = frames_path(folder)
        if report := read_report(folder):
            ours = {output.path for output in recorded_outputs(folder, report)}
        else:
            ours = recorded_entries(folder)
        self.met_outputs |= bool(ours)
        # A lone picture that a search comes across is no clip, and no failure either.
        one_clip = not ours and is_frame_folder(frames)
        one_clip = one_clip and (named or len(files_in(frames, IMAGE_SUFFIXES)) > 1)
        if one_clip:
            self.found.inputs.append(Input(folder, branch))
            if frames != folder or not self._recursive:
                return True  # The rest of a CDnet sequence is its truth.
        below = branch if named else branch / folder.name
        # Videos that lie among frames are clips of their own; TIFFs there are frames.
        suffixes = VIDEO_SUFFIXES if one_clip else CLIP_SUFFIXES
        entries = [entry for entry in self._entries(folder, suffixes) if entry not in ours]
        fruitful = [self.visit(entry, below) for entry in entries]
        return one_clip or any(fruitful)

    def _entries(self, folder: Path, suffixes: frozenset[str]) -> Iterator[Path]:
        for entry in sorted(folder.iterdir(), key=natural_key):
            if is_litter(entry):
                continue
            if self._recursive if entry.is_dir() else entry.suffix.lower() in suffixes:
                yield entry
