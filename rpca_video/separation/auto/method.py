"""Fits the planned backdrops to a clip's frames, on all cores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from rpca_video.clip import Frame
from rpca_video.compute.threads import batch_size, map_ahead
from rpca_video.options import SeparationOptions
from rpca_video.separation.auto.planner import Part, Planner
from rpca_video.separation.model.backdrop import Wishes
from rpca_video.separation.step import Step, Summary, Task

# Smaller frames are mostly Python's work, and threads would only hand its lock to and fro.
MIN_PARALLEL_PIXELS = 30_000


def separate_offline(task: Task, options: SeparationOptions, summary: Summary) -> Iterator[Step]:
    """Yield the clip's steps in memory that does not grow with its length."""
    wishes = Wishes(options.sensitivity, task.ignore, task.unrounded)
    layout = task.clip.layout
    apply = map_ahead if layout.width * layout.height >= MIN_PARALLEL_PIXELS else map

    def separate(part: Part, batch: Sequence[Frame]) -> list[Step]:
        steps = []
        for frame in batch:
            found = part.backdrop.separate(part.normaliser.normalise(frame.pixels), wishes)
            background, mask = part.normaliser.restore(frame.pixels, *found)
            steps.append(Step(frame, background, mask, scene=part.scene))
        return steps

    frames = task.clip.frames()
    for part in Planner(task, options, summary).parts():
        batches = _batches(islice(frames, part.length), batch_size(layout.width, layout.height))
        for steps in apply(partial(separate, part), batches):
            yield from steps


def _batches(frames: Iterator[Frame], size: int) -> Iterator[list[Frame]]:
    while batch := list(islice(frames, size)):
        yield batch
