"""Frames that show nothing: kept from the method, and faded in from their neighbours."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from rpca_video.clip import Clip, Frame, Layout, Pixels
from rpca_video.separation.colour import to_layout_type
from rpca_video.separation.step import Step, Task


def bridge_lost_frames(task: Task, separate: Callable[[Task], Iterator[Step]]) -> Iterator[Step]:
    """Yield a step for every frame, though `separate` sees only those that show something."""
    steps = separate(replace(task, clip=_Survivors(task.clip)))
    before: Step | None = None
    lost: list[tuple[int, Fraction]] = []  # Not the frames: an outage may be long.
    for frame in task.clip.frames():
        if _is_lost(frame):
            lost.append((frame.index, frame.time))
            continue
        step = replace(next(steps), frame=frame)
        yield from (_between(before or step, step, *moment, task) for moment in lost)
        yield step
        before, lost = step, []
    yield from steps  # None is left, but the method has its summary to finish.
    if before is not None:
        yield from (_between(before, before, *moment, task) for moment in lost)


@dataclass(frozen=True)
class _Survivors:
    clip: Clip

    @property
    def layout(self) -> Layout:
        return self.clip.layout

    @property
    def expected_frames(self) -> int | None:
        return self.clip.expected_frames

    def frames(self) -> Iterator[Frame]:
        for index, frame in enumerate(each for each in self.clip.frames() if not _is_lost(each)):
            pixels, missing = (partial(getattr, frame, name) for name in ("pixels", "missing"))
            yield Frame(index, frame.time, pixels, missing)


def _is_lost(frame: Frame) -> bool:
    return frame.missing is not None and bool(frame.missing.all())


def _between(before: Step, after: Step, index: int, time: Fraction, task: Task) -> Step:
    layout, gap = task.clip.layout, after.frame.time - before.frame.time
    weight = np.float32((time - before.frame.time) / gap if gap else 0)

    def blend(first: Pixels, second: Pixels) -> Pixels:
        mixed: Pixels = first + weight * np.subtract(second, first, dtype=np.float32)
        return mixed if task.unrounded else to_layout_type(mixed, layout)

    blank = partial(np.zeros, layout.shape, layout.dtype)
    return Step(
        Frame(index, time, blank, lambda: np.ones(before.mask.shape, bool)),
        blend(before.background, after.background),
        (before if weight < 0.5 else after).mask,
        blend(before.picture, after.picture),
    )
