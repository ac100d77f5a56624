"""Getting what has been written onto the disk, where a power cut cannot take it."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

from rpca_video.results.staging import flush_to_disk
from rpca_video.video.paths import frame_name


class Flusher:
    """Flushes a folder of outputs again and again, but each of its numbered frames only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._flushed: Counter[Path] = Counter()

    def flush(self) -> None:
        for entry in self._folder.iterdir():
            if entry.is_dir():
                self._flush_frames(entry)
            elif os.access(entry, os.W_OK):  # Another program's file must not end a recording.
                flush_to_disk(entry)
        flush_names(self._folder)

    def _flush_frames(self, folder: Path) -> None:
        """The newest frame may still be growing, so the next flush begins with it."""
        number = max(1, self._flushed[folder])
        while (frame := folder / frame_name(number)).exists():
            flush_to_disk(frame)
            self._flushed[folder], number = number, number + 1
        flush_names(folder)


def flush_names(folder: Path) -> None:
    """A new file's name is part of its folder. Windows cannot open one, and does not need to."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
