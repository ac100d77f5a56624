"""Percentiles and rates of a stream that may never end, in memory that does not grow."""

from __future__ import annotations

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from statistics import median
from typing import NamedTuple

PERCENTILES = (50, 90, 95, 99)
BIN_RATIO = 1.01  # Between neighbouring bins: a percentile is at most 1% too high.
SHORTEST = 0.001  # Milliseconds. Anything quicker shares the lowest bin.
RECENT_FRAMES = 60  # What "now" means for a rate: two seconds of ordinary video.


class Durations:
    """A histogram with logarithmic bins."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._longest = 0.0

    def add(self, seconds: float) -> None:
        milliseconds = max(1000 * seconds, SHORTEST)
        self._counts[math.ceil(math.log(milliseconds, BIN_RATIO))] += 1
        self._longest = max(self._longest, milliseconds)

    def describe(self) -> dict[str, float | None]:
        """Return the percentiles and the maximum, in milliseconds."""
        names = {f"p{percent}": percent for percent in PERCENTILES} | {"max": 100}
        return {name: self._percentile(percent) for name, percent in names.items()}

    def _percentile(self, percent: int) -> float | None:
        bins, total = sorted(self._counts), self._counts.total()
        for place, count in zip(bins, accumulate(map(self._counts.__getitem__, bins)), strict=True):
            if 100 * count >= percent * total:
                return round(min(BIN_RATIO**place, self._longest), 3)
        return None


class Status(NamedTuple):
    frames: int
    dropped: int
    fps: float
    latency_ms: float


class Meter:
    """Fed by one thread; any thread may ask for the status."""

    def __init__(self) -> None:
        self.frames = 0
        # Counted apart: the stream's clock starts after it.
        self.first_frame_ms: float | None = None
        self.latency, self.processing = Durations(), Durations()
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_FRAMES)

    @contextmanager
    def frame(self, arrived: float) -> Iterator[None]:
        """Time the work on a frame, given when it arrived on the monotonic clock."""
        taken = time.monotonic()
        yield
        now = time.monotonic()
        if self.frames:
            self.latency.add(now - arrived)
            self.processing.add(now - taken)
        else:
            self.first_frame_ms = 1000 * (now - taken)
        self.frames += 1
        self._recent.append((now, now - arrived))

    def status(self, dropped: int) -> Status:
        if not self._recent:
            return Status(0, dropped, 0.0, 0.0)
        times, latencies = zip(*self._recent.copy(), strict=True)
        span = time.monotonic() - times[0]  # Up to now, so that the rate sinks in an outage.
        fps = (len(times) - 1) / span if span else 0.0
        return Status(self.frames, dropped, fps, 1000 * median(latencies))
