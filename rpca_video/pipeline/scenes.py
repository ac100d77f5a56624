"""Finding a clip's scenes without separating it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from rpca_video.frames import Clip, ClipView, Frame, Pixels, Progress, no_progress
from rpca_video.missing.interpolation import fill_holes
from rpca_video.missing.observation import IncompleteClip
from rpca_video.options import MissingOptions, ReadOptions, SeparationOptions
from rpca_video.output.report import Json, describe_scenes
from rpca_video.scenes.segmentation import SceneSearch
from rpca_video.steps import Task
from rpca_video.video import Source, open_source
from rpca_video.video.paths import frames_path


def list_scenes(
    path: Path, reading: ReadOptions, options: SeparationOptions, progress: Progress = no_progress
) -> Json:
    """Return the number of scenes, each frame's scene, and their ranges."""
    source = open_source(frames_path(path), planar=True, **asdict(reading))
    clip = _without_nan(path, source)
    search = SceneSearch(Task(clip, progress=progress), options.scenes)
    deque(search.watch(clip.frames()), maxlen=0)
    scenes = search.conclude()
    warnings = [*source.warnings, *scenes.warnings]
    return {
        "scenes": scenes.count,
        "labels": [
            segment.scene for segment in scenes.segments for _ in range(segment.start, segment.stop)
        ],
        "ranges": list(
            map(asdict, describe_scenes(scenes.segments, source.duration, source.frame_rate).ranges)
        ),
        "warnings": warnings,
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
