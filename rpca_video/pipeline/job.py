"""One input with its settings and its result folder. Light to import, and fit to be pickled."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rpca_video.evaluation.contents import find_contents
from rpca_video.options import References, Settings
from rpca_video.output.report import Json, describe_options, to_json
from rpca_video.output.rerun import finished_report, protect_inputs
from rpca_video.video import IMAGE_SUFFIXES
from rpca_video.video.paths import files_in, frames_path

# Version 0.1 lacks these. They count only when they are given, so that its results are still done.
LATER_OPTIONS = (
    *("absorb", "mute", "channel", "subtraction"),
    *("min_size", "min_duration", "gap", "padding", "zones"),
)


def origin(path: Path, folder: Path) -> str:
    """Name a file as seen from a result folder, so that moving both together changes nothing."""
    with suppress(ValueError):  # On another Windows drive.
        return os.path.relpath(path.resolve(), folder.resolve())
    return str(path.resolve())


@dataclass(frozen=True)
class Job:
    input: Path
    folder: Path
    settings: Settings
    overwrite: bool = False

    def absolute(self) -> Job:
        """The same job, for a process with another working directory."""
        paths = asdict(self.settings.references)
        references = References(**{name: path and path.absolute() for name, path in paths.items()})
        settings = replace(self.settings, references=references)
        return Job(self.input.absolute(), self.folder.absolute(), settings, self.overwrite)

    def fingerprint(self) -> str:
        """A digest of the options, and of the place, size and date of every file that is read."""
        options = describe_options(self.settings)
        del options["max_memory"]  # It varies with --jobs and with the machine.
        defaults = describe_options(Settings())
        for name in LATER_OPTIONS:
            if options[name] == defaults[name]:
                del options[name]
        for name in asdict(self.settings.references):
            options[name] = options[name] is not None
        stamps = [(origin(path, self.folder), _stamp(path)) for path in self._reads()]
        return hashlib.sha256(to_json([sorted(options.items()), stamps]).encode()).hexdigest()

    def finished_report(self) -> Json | None:
        """Return the report if the job is done, None if it may run, and raise if it may not."""
        fingerprint = self.fingerprint()
        protect_inputs(self.folder, self.input, self._reads())
        return None if self.overwrite else finished_report(self.folder, fingerprint)

    def _reads(self) -> list[Path]:
        references = self.settings.references
        truth = find_contents(references.truth).paths if references.truth else []
        paths = [frames_path(self.input), references.ignore, references.background, *truth]
        paths.append(references.missing)
        return [path for path in paths if path is not None]


def _stamp(path: Path) -> list[tuple[str, int, int]]:
    files = files_in(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    statuses = [(file.name, file.stat()) for file in files]
    return [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]
