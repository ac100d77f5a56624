"""Finds where anything stirs in a clip, so that its quiet frames need not be separated.

The method's first reading of the clip is screened: a probe frame is compared with the last one
that differed, often enough that nothing of the least duration falls between two. The method learns
its model from the whole clip as usual. Then it separates only the frames around each change, and
the frames between two of those are given the mask that both have.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image, square
from rpca_video.frames import ClipView, Frame, Mask, Pixels
from rpca_video.steps import Step, Task
from rpca_video.video import Source
from rpca_video.video.readers.skipping import SkippingReader, Tolerance

# Shares of the least duration: between probes, and by which a probe's picture may be out of date.
# Together they stay below 1.
PROBE_SHARE, STALE_SHARE = 0.55, 0.4
# A change is a difference of this many levels in a cell of the grid, or in a block of cells.
CELL_LEVELS, BLOCK_LEVELS, BLOCK_SIDE = 8.0, 3.0, 6
# Codecs redraw edges at each key frame, so a cell may differ by this share of its edge as well,
EDGE_SHARE = 0.3
# and by its own noise: what it has lately differed by. That grows by this share of those levels at
# a probe, up to this many times them, so that a passing object teaches it little.
NOISE_RISE, MOST_NOISE, NOISE_DECAY = 0.3, 1.5, 0.995
MEDIANS = 8.0  # Grain differs by up to this many times its median: 5.4 deviations.
MARGIN_FRAMES = 8  # Separated either side of a change: more than a mask's verdict rests on.
OPENING_FRAMES = 200  # All decoded, or a short clip's sample would hold the same picture twice.
CHECK_FRAMES = 250  # Of quiet frames, one in this many is separated all the same.


class Screen:
    """Give its `task` to an `OfflineMethod`, and the method's steps to `fill`."""

    def __init__(
        self,
        task: Task,
        source: Source,
        reader: SkippingReader | None,
        min_duration: float,
        sensitivity: float,
    ) -> None:
        self._clip, self._source, self._reader = task.clip, source, reader
        self._period = float(1 / source.frame_rate)
        self._interval, self._stale = PROBE_SHARE * min_duration, STALE_SHARE * min_duration
        self._changes = partial(_ChangeDetector, Grid(task.clip.layout), task.ignore, sensitivity)
        self._edges: list[float] = []  # The times at which the stirring parts start and end.
        self._last: int | None = None  # The last frame's index, once the clip has been screened.
        self._skipped: deque[tuple[int, Fraction]] = deque()
        self.task = replace(task, clip=ClipView(task.clip, self._frames), wanted=self._wants)

    def fill(self, steps: Iterator[Step]) -> Iterator[Step]:
        """Yield a step for every frame."""
        before = next(steps)
        yield before
        for step in steps:
            mask = None
            while self._skipped and self._skipped[0][0] < step.frame.index:
                frame = Frame(*self._skipped.popleft(), partial(getattr, before.frame, "pixels"))
                held, mask = mask is not None, before.mask & step.mask if mask is None else mask
                yield replace(before, frame=frame, mask=mask, held=held)
            yield step
            before = step

    def _wants(self, frame: Frame) -> bool:
        if self._last in (None, frame.index) or frame.index % CHECK_FRAMES == 0:
            return True
        if self._stirs(float(frame.time)):
            return True
        self._skipped.append((frame.index, frame.time))
        return False

    def _stirs(self, time: float) -> bool:
        return bisect(self._edges, time) % 2 == 1

    def _frames(self) -> Iterator[Frame]:
        if self._last is None:
            return self._screened()
        return self._read(lambda time: 0 if self._stirs(time) else math.inf)

    def _read(self, tolerance: Tolerance) -> Iterator[Frame]:
        if self._reader:
            first_time = float(self._source.first_time)
            self._reader.tolerance = lambda time: tolerance(time - first_time)
        yield from self._clip.frames()

    def _screened(self) -> Iterator[Frame]:
        """While something stirs every frame is decoded, for the method's search for cuts."""
        edges: list[float] = []
        differs, margin, probed = self._changes(), MARGIN_FRAMES * self._period, -math.inf

        def probe(frame: Frame, time: float) -> None:
            if differs(frame.pixels):
                start = probed - self._stale - margin
                if edges and start <= edges[-1]:
                    edges.pop()
                else:
                    edges.append(start)
                edges.append(time + margin)

        def tolerance(time: float) -> float:
            stirs = edges and time < edges[-1] + self._interval + margin  # Packets run ahead.
            return 0 if stirs or time < OPENING_FRAMES * self._period else self._stale

        for frame in self._read(tolerance):
            time = float(frame.time)
            if time + self._period - probed > self._interval:
                probe(frame, time)
                probed = time
            yield frame
        probe(frame, time)
        self._edges, self._last = edges, frame.index


class _ChangeDetector:
    """Compares with the last picture that differed, so that the slowest creeping adds up."""

    def __init__(self, grid: Grid, ignore: Mask | None, sensitivity: float) -> None:
        self._grid, self._reference = grid, tuple[Image, ...]()
        self._size = [max(side // BLOCK_SIDE, 1) for side in grid.shape[::-1]]
        self._cells = _Threshold(CELL_LEVELS / sensitivity, grid.shape)
        self._blocks = _Threshold(BLOCK_LEVELS / sensitivity, self._size[::-1])
        self._watched = None
        if ignore is not None:
            self._watched = 1 - _averaged(ignore.astype(np.float32), grid.shape[::-1])

    def __call__(self, pixels: Pixels) -> bool:
        image = self._grid.reduce(pixels)
        edges = cv2.morphologyEx(image[0], cv2.MORPH_GRADIENT, square(3))
        differs = not self._reference or self._differs(image, edges)
        if differs:
            self._reference = image, edges
        return differs

    def _differs(self, image: Image, edges: Pixels) -> bool:
        """Only an edge that both pictures have is the view's own."""
        change = image - self._reference[0]
        if self._watched is not None:
            change *= self._watched
        blocks = np.abs([_averaged(plane, self._size) for plane in change]).max(axis=0)
        cells = np.abs(change, out=change).max(axis=0)
        allowance = EDGE_SHARE * np.minimum(edges, self._reference[1])
        return self._cells.is_passed(cells, allowance) | self._blocks.is_passed(blocks, 0)


class _Threshold:
    """A limit for the difference at each place, which follows the noise there."""

    def __init__(self, levels: float, shape: Sequence[int]) -> None:
        self._levels, self._noise = levels, np.zeros(shape, np.float32)

    def is_passed(self, difference: Pixels, allowance: Pixels | float) -> bool:
        grain = min(
            MEDIANS * float(np.median(difference[::5, ::5])), (1 + MOST_NOISE) * self._levels
        )
        excess, noise = difference - allowance, self._noise
        passed = bool((excess > np.maximum(noise + self._levels, grain)).any())
        risen = np.minimum(noise + NOISE_RISE * self._levels, MOST_NOISE * self._levels)
        self._noise = np.maximum(NOISE_DECAY * noise, np.minimum(excess, risen))
        return passed


def _averaged(image: Pixels, size: Sequence[int]) -> Pixels:
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
