"""Links the regions of consecutive frames into tracks, and judges each region by its track.

An object travels, and is found again in the frames around. A splash, a raindrop or a branch is
not. The verdict is a shift of the region's log-odds, so a clear object needs no track: in a
time-lapse it has none.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

from rpca_video.compute.jit import brief_kernel
from rpca_video.foreground import network
from rpca_video.foreground.regions import (
    CANDIDATE_ODDS,
    MEASURE_COUNT,
    ODDS,
    PEAK,
    SIZE,
    Regions,
    X,
    Y,
)
from rpca_video.frames import Pixels

T = TypeVar("T")

PAST, REACH = 12, 5  # Earlier and later frames that a verdict rests on.
# A region continues another within this distance, in their sizes, of where that was heading. A
# change of area adds its logarithm, and sizes count as this many pixels more.
GATE, SIZE_SLACK = 1.5, 4.0
TRACK_CUES = (
    "bias",
    "mean log-odds",
    "greatest log-odds",
    "size",
    "number of regions in the frame",
    "share of the nearby frames that the track reaches",
    "mean log-odds in those",
    "distance travelled",
    "straightness",
    "change of size from frame to frame",
)
TRACK_CUE_COUNT = len(TRACK_CUES)
# After a region's measures come its velocity, and how many rows away its neighbours in time are.
ACROSS, DOWN, EARLIER, LATER = range(MEASURE_COUNT, MEASURE_COUNT + 4)


class RegionTracker:
    """Remembers the last few frames. With a `delay`, it judges the frame that many back."""

    def __init__(self, delay: int = 0) -> None:
        self._weights = network.fitted(network.WEIGHTS)["tracks" if delay else "causal_tracks"]
        self._counts: deque[int] = deque(maxlen=PAST + 1 + delay)  # Of each frame's regions.
        self._table = np.empty((0, LATER + 1))  # A row for each of those, in the frames' order.

    def add(self, measures: Pixels) -> None:
        last = self._counts[-1] if self._counts else 0
        self._counts.append(len(measures))
        self._table = _link(self._table, sum(self._counts) - len(measures), last, measures)

    def cues(self, age: int) -> Pixels:
        """Return the `TRACK_CUES` of each region of the frame that came `age` before the last."""
        *earlier, count = islice(self._counts, len(self._counts) - age)
        span = max(min(len(earlier), PAST) + age, 1)
        return _track_cues(self._table, sum(earlier), count, span)

    def shifts(self, age: int = 0) -> Pixels:
        """Weigh the cues by a perceptron with one hidden layer."""
        return _perceptron(self.cues(age), self._weights)


def with_later_frames(
    frames: Iterable[tuple[T, Regions, bool]],
) -> Iterator[tuple[T, RegionTracker, int]]:
    """Yield each item once `REACH` later ones are tracked, with the tracker and its frame's age.

    An item comes with its regions, and with whether its frame repeats the one before.
    """
    tracker, tracked = RegionTracker(REACH), 0
    waiting: deque[tuple[T, int]] = deque()
    for item, regions, repeated in frames:
        if not (repeated and tracked):
            tracker.add(regions.measures)
            tracked += 1
        waiting.append((item, tracked))
        if len(waiting) > REACH:
            item, number = waiting.popleft()
            yield item, tracker, tracked - number
    yield from ((item, tracker, tracked - number) for item, number in waiting)


@brief_kernel
def _track_cues(table: Pixels, start: int, count: int, span: int) -> Pixels:
    cues = np.empty((count, TRACK_CUE_COUNT))
    for i in range(count):
        own = first = row = start + i
        steps = odds = length = growth = 0.0
        for link in (EARLIER, LATER):
            first, row = row, own
            for _ in range(PAST):
                other = row + int(table[row, link])
                if other == row or other < 0:
                    break
                steps, odds = steps + 1, odds + table[other, ODDS]
                length += np.hypot(table[other, X] - table[row, X], table[other, Y] - table[row, Y])
                growth += abs(np.log(table[other, SIZE] / table[row, SIZE]))
                row = other
        travel = np.hypot(table[row, X] - table[first, X], table[row, Y] - table[first, Y])
        values = (
            1.0,
            table[own, ODDS],
            np.log(1 + table[own, PEAK] - CANDIDATE_ODDS),
            np.log(table[own, SIZE]),
            np.log(count) / 2,
            steps / span,
            odds / span,
            2 * travel / (travel + table[own, SIZE]),
            2 * steps / span * travel / (length + 1),
            4 * growth / (steps + 1),
        )
        for k in range(TRACK_CUE_COUNT):
            cues[i, k] = values[k]
    return cues


@brief_kernel
def _perceptron(inputs: Pixels, weights: Pixels) -> Pixels:
    """The last row of `weights` is the output layer's."""
    out = np.zeros(len(inputs))
    for i in range(len(inputs)):
        for unit in range(weights.shape[1]):
            total = 0.0
            for k in range(inputs.shape[1]):
                total += inputs[i, k] * weights[k, unit]
            out[i] += weights[-1, unit] * np.tanh(total)
    return out


@brief_kernel
def _link(old: Pixels, kept: int, last: int, measures: Pixels) -> Pixels:
    """Return a table of the `kept` last rows and the new regions, linked to the `last` of those.

    Each region is given its nearest in the other frame, so that tracks may merge and split.
    """
    table = np.zeros((kept + len(measures), old.shape[1]))
    for row in range(len(table)):
        for k in range(old.shape[1] if row < kept else MEASURE_COUNT):
            table[row, k] = old[row - kept, k] if row < kept else measures[row - kept, k]
    least = np.full(kept, GATE)
    for j in range(kept, len(table)):
        best = GATE
        for i in range(kept - last, kept):
            size = (table[i, SIZE] + table[j, SIZE]) / 2 + SIZE_SLACK
            across = table[j, X] - table[i, X] - table[i, ACROSS]
            down = table[j, Y] - table[i, Y] - table[i, DOWN]
            if across * across + down * down > (GATE * size) ** 2:
                continue
            cost = np.hypot(across, down) / size + abs(np.log(table[j, SIZE] / table[i, SIZE]))
            if cost < best:
                best, table[j, EARLIER] = cost, i - j
                table[j, ACROSS] = table[i, ACROSS] + across / 2
                table[j, DOWN] = table[i, DOWN] + down / 2
            if cost < least[i]:
                least[i], table[i, LATER] = cost, j - i
    return table
