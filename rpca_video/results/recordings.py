"""Recognising a stream's recording, which lists no files and, if it was killed, has no report."""

from __future__ import annotations

from pathlib import Path

from rpca_video.options import LIVE_OUTPUTS
from rpca_video.report.frames import is_frame_table
from rpca_video.results.record import FRAMES_NAME, read_any_report


def recorded_entries(folder: Path) -> set[Path]:
    """Return the outputs in `folder` if it is a recording or one of its segments."""
    if not is_frame_table(folder / FRAMES_NAME):
        reports = (read_any_report(place) or {} for place in (folder, folder.parent))
        if not any("stream" in report for report in reports):
            return set()
    return {entry for entry in folder.iterdir() if entry.stem in LIVE_OUTPUTS}
