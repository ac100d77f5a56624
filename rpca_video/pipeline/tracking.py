"""Sets up the online method for frames that are handed to it one by one."""

from __future__ import annotations

from pathlib import Path

from numpy.typing import ArrayLike

from rpca_video.options import SeparationOptions
from rpca_video.references.masks import read_region
from rpca_video.references.matching import ClipSize
from rpca_video.references.scene import open_scene
from rpca_video.separation.model.backdrop import Wishes
from rpca_video.separation.online.tracker import Tracker
from rpca_video.separation.sampling import empty_frames
from rpca_video.separation.step import Summary
from rpca_video.video import Source


def start_tracker(
    source: Source,
    clip_size: ClipSize,
    options: SeparationOptions,
    summary: Summary,
    *,
    ignore: Path | ArrayLike | None,
    background: Path | ArrayLike | None,
    live: bool,
) -> Tracker:
    """Read the user's ignore mask and empty scene, and return a tracker for the source's frames."""
    wishes = Wishes(options.sensitivity, None if ignore is None else read_region(ignore, clip_size))
    empty = empty_frames(None if background is None else open_scene(background, clip_size, source))
    return Tracker(source.layout, options, wishes, summary, live=live, empty=empty)
