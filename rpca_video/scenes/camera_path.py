"""A moving camera's path through a clip, and the canvases that cover it.

Only the steps from frame to frame are kept. They are multiplied up over a view or two at most, so
a camera may travel any distance or turn a full circle.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rpca_video.background.camera import SHAKE
from rpca_video.background.motion import (
    IDENTITY,
    Homography,
    Shape,
    corners,
    displacement,
    project,
    translation,
)
from rpca_video.background.registration import Canvas
from rpca_video.frames import Pixels

MAX_AREA = 2.2  # Of a canvas, in its smallest view. More would stretch and blur the views.
MIN_OVERLAP = 0.3  # Of a view's side. Frames before and after that show this much also teach.
MIN_TRACKED = 12  # Frames in a row. Fewer teach no background, and may be a leaf before the lens.
FEWEST_SAMPLES = 24


class CanvasPlan(NamedTuple):
    frames: range
    poses: Pixels  # From the canvas to each of those.
    sample: list[int]
    canvas: Canvas  # Of the sample.


class CameraPath:
    def __init__(self, steps: Iterable[Homography | None], view: Shape) -> None:
        """Each step leads to its frame from the one before; None is a cut, or a lost camera."""
        unknown = np.zeros((3, 3))
        each = (unknown if step is None else step / np.cbrt(np.linalg.det(step)) for step in steps)
        self._steps, self.view = np.fromiter(each, (np.float32, (3, 3))), view
        self._known = np.linalg.det(self._steps) != 0
        whole = range(len(self._steps))
        for run in self._runs(whole):
            self._known[run.start : run.stop] &= len(run) >= min(MIN_TRACKED, len(whole))
        self._steps[~self._known] = IDENTITY

    def poses(self, frames: range) -> Iterator[Homography]:
        """Yield the map from the first frame's view to each one's. `frames` may run backwards."""
        pose = IDENTITY
        yield pose
        for last, index in pairwise(frames):
            step = self._steps[index] if index > last else np.linalg.inv(self._steps[last])
            pose = step @ pose
            yield pose

    def positions(self, frames: range, reach: float = SHAKE) -> Iterator[range]:
        """Yield the stretches in which the camera stays within `reach` of where each began."""
        while frames:
            far = (displacement(pose, self.view) > reach for pose in self.poses(frames))
            length = next((n for n, moved in enumerate(far) if moved), len(frames))
            yield frames[:length]
            frames = frames[length:]

    def runs(self, frames: range) -> Iterator[range]:
        """Yield the stretches through which the camera could be followed."""
        return (run for run in self._runs(frames) if self._known[run.start : run.stop].any())

    def is_mostly_covered(self) -> bool:
        """Tell whether the camera is lost far more often than it moves, as behind leaves."""
        runs = self.runs(range(len(self._known)))
        moving = sum(len(run) for run in runs if next(self.positions(run)) != run)
        return bool(2 * moving < np.count_nonzero(~self._known))

    def followed_share(self, frames: range) -> float:
        return float(self._known[frames.start : frames.stop].mean())

    def _runs(self, frames: range) -> Iterator[range]:
        breaks = np.flatnonzero(~self._known[frames.start + 1 : frames.stop]) + frames.start + 1
        return (range(*ends) for ends in pairwise([frames.start, *breaks.tolist(), frames.stop]))

    def run_around(self, index: int) -> range:
        breaks = np.append(np.flatnonzero(~self._known), len(self._known))
        after = np.searchsorted(breaks, index, side="right")
        return range(breaks[after - 1], breaks[after])

    def canvases(self, frames: range, longest: int, samples: int) -> Iterator[CanvasPlan]:
        """Cover a run. A canvas gets about as many pixels of sample as `samples` views have."""
        run = self.run_around(frames.start)
        while frames:
            length = self._fitting(frames[:longest])
            if length < len(frames) < 2 * length:  # Leave no scrap for the last.
                length = math.ceil(len(frames) / 2)
            yield self._plan(frames[:length], run, samples)
            frames = frames[length:]

    def _fitting(self, frames: range) -> int:
        """Return how many of the frames fit on one canvas."""
        low, high, smallest = np.full(2, np.inf), np.full(2, -np.inf), np.inf
        for number, pose in enumerate(self.poses(frames)):
            outline = self._outline(pose)
            low, high = np.minimum(low, outline.min(0)), np.maximum(high, outline.max(0))
            smallest = min(smallest, np.prod(np.ptp(outline, axis=0)))
            if np.prod(high - low) > MAX_AREA * smallest:
                return number
        return len(frames)

    def _plan(self, frames: range, run: range, samples: int) -> CanvasPlan:
        home = frames[len(frames) // 2]
        reach = max(len(frames), samples)
        sides = (
            range(home, max(run.start, frames.start - reach) - 1, -1),
            range(home, min(run.stop, frames.stop + reach)),
        )
        poses: dict[int, Homography] = {}
        for side in sides:
            edge = IDENTITY
            for index, pose in zip(side, self.poses(side), strict=True):
                if index in frames:
                    edge = np.linalg.inv(pose)
                elif displacement(pose @ edge, self.view) > 1 - MIN_OVERLAP:
                    break
                poses[index] = pose

        outlines = np.concatenate([self._outline(poses[index]) for index in frames])
        low, high = np.floor(outlines.min(axis=0) / 2) * 2, np.ceil(outlines.max(axis=0))
        width, height = ((high - low) // 2 * 2 + 2).astype(int).tolist()  # Even, for chroma.
        count = max(round(samples * math.prod(self.view) / (width * height)), FEWEST_SAMPLES)
        chosen = sorted({*self._spread(sorted(poses), count - 3), frames[0], home, frames[-1]})
        shift = translation(*low)
        return CanvasPlan(
            frames,
            np.array([poses[index] @ shift for index in frames]),
            chosen,
            Canvas((height, width), [poses[index] @ shift for index in chosen], chosen.index(home)),
        )

    def _spread(self, frames: list[int], count: int) -> list[int]:
        """Choose frames evenly by a blend of time and of the distance that the view has moved."""
        if len(frames) <= count:
            return frames
        moves = np.abs(self._steps[frames[1:]] - IDENTITY)[:, :2] @ (*self.view[::-1], 1)
        distances = moves.sum(axis=1) + 1e-6
        along = np.append(0, np.cumsum(distances / distances.sum() + 1 / len(distances)))
        places = np.interp(np.linspace(0, along[-1], count), along, frames)
        return [round(place) for place in places.tolist()]

    def _outline(self, pose: Homography) -> Pixels:
        return np.asarray(project(np.linalg.inv(pose), corners(self.view))[0])
