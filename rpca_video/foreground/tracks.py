"""Links the regions of consecutive frames into tracks, and judges each region by its track.

An object travels, and is found again in the frames around. A splash, a raindrop or a branch is
not. The verdict is a shift of the region's log-odds, so a clear object needs no track: in a
time-lapse it has none.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from rpca_video.compute.jit import brief_kernel, kernel
from rpca_video.foreground import network
from rpca_video.frames import Pixels

T = TypeVar("T")

CANDIDATE_ODDS = -2.0  # Log-odds below which no track can make a pixel foreground.
CERTAIN_ODDS = 4.0  # A pixel counts for no more in its region's mean.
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
X, Y, SIZE, ODDS, PEAK = range(5)


class Regions(NamedTuple):
    """The connected parts of a frame's candidate pixels."""

    odds: Pixels  # (height, width)
    window: tuple[slice, slice]  # Holds them all.
    labels: Pixels  # In the window: 0, or a region's index plus 1.
    measures: Pixels  # (regions, 5): centre, root of the area, and mean and greatest log-odds.

    @classmethod
    def of(cls, odds: Pixels) -> Regions:
        candidates = (odds > CANDIDATE_ODDS).view(np.uint8)
        left, top, width, height = cv2.boundingRect(candidates)
        window = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
        count, labels = cv2.connectedComponents(candidates[window])
        return cls(odds, window, labels, _measure_regions(labels, count - 1, odds, top, left))

    def mask(self, shifts: Pixels) -> Pixels:
        """Return 1 where a candidate's log-odds plus its region's shift are above 0, as uint8."""
        mask, (rows, columns) = np.zeros(self.odds.shape, np.uint8), self.window
        _draw(self.labels, shifts, self.odds, rows.start, columns.start, mask)
        return mask


@dataclass
class TrackedFrame:
    """Each region's index in the frame before and in the one after, or -1."""

    measures: Pixels
    before: Pixels
    velocities: Pixels
    after: Pixels = field(init=False)

    def __post_init__(self) -> None:
        self.after = np.full_like(self.before, -1)


class Tracker:
    """Remembers the last few frames. With a `delay`, it judges the frame that many back."""

    def __init__(self, delay: int = 0) -> None:
        self._delay = delay
        self._frames: deque[TrackedFrame] = deque(maxlen=PAST + 1 + delay)

    def add(self, measures: Pixels) -> None:
        count = len(measures)
        now = TrackedFrame(measures, np.full(count, -1), np.zeros((count, 2)))
        if self._frames:
            last = self._frames[-1]
            _link(
                last.measures, last.velocities, last.after, now.measures, now.velocities, now.before
            )
        self._frames.append(now)

    def cues(self, age: int) -> Pixels:
        """Return the `TRACK_CUES` of each region of the frame that came `age` before the last."""
        frames = list(self._frames)
        at = len(frames) - 1 - age
        own, earlier = frames[at], frames[max(at - PAST, 0) : at][::-1]
        totals = np.zeros((len(own.measures), 4))
        first = _follow(own, earlier, [each.before for each in (own, *earlier)], totals)
        last = _follow(own, frames[at + 1 :], [each.after for each in frames[at:]], totals)
        return _track_cues(own.measures, first, last, totals, max(len(earlier) + age, 1))

    def shifts(self, age: int = 0) -> Pixels:
        """Weigh the cues by a perceptron with one hidden layer."""
        weights = network.fitted(network.WEIGHTS)["tracks" if self._delay else "causal_tracks"]
        return np.asarray(np.tanh(self.cues(age) @ weights[:-1]) @ weights[-1])


def with_later_frames(
    frames: Iterable[tuple[T, Regions, bool]],
) -> Iterator[tuple[T, Tracker, int]]:
    """Yield each item once `REACH` later ones are tracked, with the tracker and its frame's age.

    An item comes with its regions, and with whether its frame repeats the one before.
    """
    tracker, tracked = Tracker(REACH), 0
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


def _follow(
    own: TrackedFrame, frames: Sequence[TrackedFrame], links: Sequence[Pixels], totals: Pixels
) -> Pixels:
    """Return where each track ends in `frames`. Add its steps, log-odds, length and growth."""
    ends, indices = own.measures[:, : SIZE + 1].copy(), np.arange(len(own.measures))
    for frame, link in zip(frames if len(indices) else (), links, strict=False):
        _step(frame.measures, link, indices, ends, totals)
    return ends


@brief_kernel
def _step(measures: Pixels, link: Pixels, indices: Pixels, ends: Pixels, totals: Pixels) -> None:
    for i in range(len(indices)):
        if indices[i] >= 0:
            indices[i] = link[indices[i]]
        j = indices[i]
        if j >= 0:
            totals[i, 0] += 1
            totals[i, 1] += measures[j, ODDS]
            totals[i, 2] += np.hypot(measures[j, X] - ends[i, X], measures[j, Y] - ends[i, Y])
            totals[i, 3] += abs(np.log(measures[j, SIZE] / ends[i, SIZE]))
            for k in (X, Y, SIZE):
                ends[i, k] = measures[j, k]


@brief_kernel
def _track_cues(measures: Pixels, first: Pixels, last: Pixels, totals: Pixels, span: int) -> Pixels:
    cues = np.ones((len(measures), TRACK_CUE_COUNT))
    for i in range(len(measures)):
        travel = np.hypot(last[i, X] - first[i, X], last[i, Y] - first[i, Y])
        reached = totals[i, 0] / span
        cues[i, 1], cues[i, 2] = measures[i, ODDS], np.log(1 + measures[i, PEAK] - CANDIDATE_ODDS)
        cues[i, 3], cues[i, 4] = np.log(measures[i, SIZE]), np.log(len(measures)) / 2
        cues[i, 5], cues[i, 6] = reached, totals[i, 1] / span
        cues[i, 7] = 2 * travel / (travel + measures[i, SIZE])
        cues[i, 8] = 2 * reached * travel / (totals[i, 2] + 1)
        cues[i, 9] = 4 * totals[i, 3] / (totals[i, 0] + 1)
    return cues


@kernel
def _link(
    old: Pixels,
    old_velocities: Pixels,
    after: Pixels,
    new: Pixels,
    velocities: Pixels,
    before: Pixels,
) -> None:
    """Give each region its nearest in the other frame, so that tracks may merge and split."""
    least = np.full(len(old), GATE)
    for j in range(len(new)):
        best = GATE
        for i in range(len(old)):
            size = (old[i, SIZE] + new[j, SIZE]) / 2 + SIZE_SLACK
            across = new[j, X] - old[i, X] - old_velocities[i, X]
            down = new[j, Y] - old[i, Y] - old_velocities[i, Y]
            if across * across + down * down > (GATE * size) ** 2:
                continue
            cost = np.hypot(across, down) / size + abs(np.log(new[j, SIZE] / old[i, SIZE]))
            if cost < best:
                best, before[j] = cost, i
                velocities[j, X], velocities[j, Y] = (
                    old_velocities[i, X] + across / 2,
                    old_velocities[i, Y] + down / 2,
                )
            if cost < least[i]:
                least[i], after[i] = cost, j


@kernel
def _measure_regions(labels: Pixels, count: int, odds: Pixels, top: int, left: int) -> Pixels:
    sums = np.zeros((count, 5))
    sums[:, PEAK] = CANDIDATE_ODDS
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            i = labels[y, x] - 1
            if i >= 0:
                sums[i, X] += left + x
                sums[i, Y] += top + y
                sums[i, SIZE] += 1
                sums[i, ODDS] += min(odds[top + y, left + x], CERTAIN_ODDS)
                sums[i, PEAK] = max(sums[i, PEAK], odds[top + y, left + x])
    for region in range(count):
        area = sums[region, SIZE]
        for k in range(PEAK):
            sums[region, k] = np.sqrt(area) if k == SIZE else sums[region, k] / area
    return sums


@kernel
def _draw(labels: Pixels, shifts: Pixels, odds: Pixels, top: int, left: int, mask: Pixels) -> None:
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            i = labels[y, x] - 1
            if i >= 0:
                mask[top + y, left + x] = odds[top + y, left + x] + shifts[i] > 0
