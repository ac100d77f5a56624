"""Frames with no observed pixel: hidden from the method, and blended from their neighbours."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from rpca_video.frames import Clip, ClipView, Frame, Pixels, to_layout_type
from rpca_video.steps import Step, Task


def bridge_lost_frames(
    task: Task, separate: Callable[[Task], Iterator[Step]], *, hold: bool = False
) -> Iterator[Step]:
    """Yield a step for every frame, though `separate` sees only those that show something.

    With `hold`, a lost frame repeats the one before it, so the result is causal.
    """
    known = _LostFrameIndex(task.clip)
    steps = separate(replace(task, clip=ClipView(task.clip, known.observed)))
    before: Step | None = None
    lost: list[tuple[int, Fraction]] = []  # Not the frames: an outage may be long.
    for frame, gone in known.classify():
        if gone:
            lost.append((frame.index, frame.time))
            continue
        step = next(steps)
        step = replace(step, frame=step.frame.at(frame.index))  # That one is loaded already.
        before = before or step
        yield from (_between(before, before if hold else step, *moment, task) for moment in lost)
        yield step
        before, lost = step, []
    yield from steps  # None is left, but the method has its summary to finish.
    if before is not None:
        yield from (_between(before, before, *moment, task) for moment in lost)


def is_lost(frame: Frame) -> bool:
    return frame.missing is not None and bool(frame.missing.all())


class _LostFrameIndex:
    """Remembers which frames are lost, so that only the first reading has to load them all."""

    def __init__(self, clip: Clip) -> None:
        self._clip, self._lost = clip, bytearray()

    def classify(self) -> Iterator[tuple[Frame, bool]]:
        for position, frame in enumerate(self._clip.frames()):
            if position == len(self._lost):
                self._lost.append(is_lost(frame))
            yield frame, bool(self._lost[position])

    def observed(self) -> Iterator[Frame]:
        for index, frame in enumerate(each for each, gone in self.classify() if not gone):
            yield frame.at(index)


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
        (before if weight < 0.5 else after).scene,
    )
