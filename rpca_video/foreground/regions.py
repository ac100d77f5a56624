"""The connected regions of a frame's candidate pixels, as runs along its rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Pixels

CANDIDATE_ODDS = -2.0  # Log-odds below which no track can make a pixel foreground.
CERTAIN_ODDS = 4.0  # A pixel counts for no more in its region's mean.
MEASURE_COUNT = 5
X, Y, SIZE, ODDS, PEAK = range(MEASURE_COUNT)
ROW, START, STOP, REGION = range(4)


class Regions(NamedTuple):
    odds: Pixels  # (height, width)
    runs: Pixels  # (runs, 4): the row, the first column, the one after the last, and the region.
    measures: Pixels  # (regions, 5): centre, root of the area, and mean and greatest log-odds.

    @classmethod
    def of(cls, odds: Pixels) -> Regions:
        return cls(odds, *_find_regions(odds))

    def mask(self, shifts: Pixels) -> Pixels:
        """Return 1 where a candidate's log-odds plus its region's shift are above 0, as uint8."""
        return _draw(self.runs, shifts, self.odds)


@kernel
def _find_regions(odds: Pixels) -> tuple[Pixels, Pixels]:
    runs = _find_runs(odds)
    sums = np.zeros((_join(runs), MEASURE_COUNT))
    for i in range(len(runs)):
        y, start, stop, region = runs[i, ROW], runs[i, START], runs[i, STOP], runs[i, REGION]
        total, peak = np.float32(0), odds[y, start]
        for x in range(np.uint64(start), np.uint64(stop)):
            total += min(odds[y, x], np.float32(CERTAIN_ODDS))
            peak = max(peak, odds[y, x])
        sums[region, PEAK] = max(sums[region, PEAK], peak) if sums[region, SIZE] else peak
        sums[region, X] += (stop - start) * (start + stop - 1) / 2
        sums[region, Y] += (stop - start) * y
        sums[region, SIZE] += stop - start
        sums[region, ODDS] += total
    for region in range(len(sums)):
        area = sums[region, SIZE]
        for k in range(PEAK):
            sums[region, k] = np.sqrt(area) if k == SIZE else sums[region, k] / area
    return runs, sums


@kernel
def _find_runs(odds: Pixels) -> Pixels:
    """Each run starts as a region of its own. Counting them first vectorises, and skips rows."""
    height, width = odds.shape
    least, counts, total = np.float32(CANDIDATE_ODDS), np.empty(height, np.int32), 0
    for y in range(height):
        count = np.int32(odds[y, 0] > least)
        for x in range(width - 1):
            count = np.int32(count + ((odds[y, x + 1] > least) > (odds[y, x] > least)))
        counts[y], total = count, total + int(count)
    runs, run = np.empty((total, 4), np.int32), 0
    for y in range(height):
        x = 0
        for _ in range(counts[y]):
            while not odds[y, np.uint64(x)] > least:
                x += 1
            runs[run, ROW], runs[run, START], runs[run, REGION] = y, x, run
            while x < width and odds[y, np.uint64(x)] > least:
                x += 1
            runs[run, STOP], run = x, run + 1
    return runs


@kernel
def _join(runs: Pixels) -> int:
    """Give runs that touch, even at a corner, one region by union-find; return the count."""
    above = 0
    for i in range(len(runs)):
        row = runs[i, ROW] - 1
        while runs[above, ROW] < row or (
            runs[above, ROW] == row and runs[above, STOP] < runs[i, START]
        ):
            above += 1
        j = above
        while runs[j, ROW] == row and runs[j, START] <= runs[i, STOP]:
            own, other = _root(runs, i), _root(runs, j)
            runs[max(own, other), REGION] = min(own, other)
            j += 1
    count = 0
    for i in range(len(runs)):  # A run's parent comes before it, and so has its number already.
        parent = runs[i, REGION]
        runs[i, REGION] = count if parent == i else runs[parent, REGION]
        count += parent == i
    return count


@kernel
def _root(runs: Pixels, run: int) -> int:
    while runs[run, REGION] != run:
        runs[run, REGION] = runs[runs[run, REGION], REGION]
        run = runs[run, REGION]
    return run


@kernel
def _draw(runs: Pixels, shifts: Pixels, odds: Pixels) -> Pixels:
    mask = np.zeros(odds.shape, np.uint8)
    for i in range(len(runs)):
        y, least = runs[i, ROW], np.float32(-shifts[runs[i, REGION]])
        for x in range(np.uint64(runs[i, START]), np.uint64(runs[i, STOP])):
            mask[y, x] = odds[y, x] > least
    return mask
