"""Finding a clip's scenes without separating it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from rpca_video.clip import Clip, ClipView, Frame, Pixels
from rpca_video.compute.memory import default_memory
from rpca_video.compute.threads import parallel_map
from rpca_video.options import MissingOptions, ReadOptions, SeparationOptions
from rpca_video.pipeline.incomplete import IncompleteClip
from rpca_video.pipeline.job import frames_path
from rpca_video.progress import Progress, no_progress
from rpca_video.report.document import Report
from rpca_video.report.ranges import describe_ranges
from rpca_video.separation import doubts
from rpca_video.separation.filling import fill_holes
from rpca_video.separation.sampling import frames_held, take_sample
from rpca_video.separation.scenes import SceneSearch
from rpca_video.separation.step import Summary, Task
from rpca_video.video import Source, open_source


def list_scenes(
    path: Path, reading: ReadOptions, options: SeparationOptions, progress: Progress = no_progress
) -> Report:
    """Return the number of scenes, each frame's scene, and their ranges."""
    source = open_source(frames_path(path), planar=True, **asdict(reading))
    clip, summary = _without_nan(path, source), Summary()
    search = SceneSearch(Task(clip, progress=progress), options.scenes, summary.warn)
    sample = take_sample(search.watch(clip.frames()), frames_held(clip.layout, default_memory()))
    scenes = search.conclude()
    if scenes.count == 1 and len(sample) > 1:  # Which may be because the view never rests.
        frames = parallel_map(lambda frame: frame.pixels, sample)
        if doubts.camera_moves(frames, clip.layout):
            summary.warn(doubts.CAMERA_MOVES)
    return {
        "scenes": scenes.count,
        "labels": [stay.scene for stay in scenes.stays for _ in range(stay.start, stay.stop)],
        "ranges": describe_ranges(scenes.stays, source),
        "warnings": [*source.warnings, *summary.warnings],
        "damaged": source.damaged,
    }


def _without_nan(path: Path, source: Source) -> Clip:
    if source.stored_dtype.kind != "f":
        return source
    clip = IncompleteClip(path, source, source, None, MissingOptions())

    def fill(frame: Frame) -> Pixels:
        return frame.pixels if frame.missing is None else fill_holes(frame.pixels, frame.missing)

    def frames() -> Iterator[Frame]:
        return (Frame(each.index, each.time, partial(fill, each)) for each in clip.frames())

    return ClipView(clip, frames)
