"""Glances at a clip twice a second, and remembers the views that it rested on."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import permutations

import numpy as np

from rpca_video.clip import Frame, Layout
from rpca_video.separation.scenes.signature import (
    RELATED,
    UNRELATED,
    Signature,
    likeness_despite_shake,
    sign,
)
from rpca_video.separation.scenes.views import Views

INTERVAL = 0.47  # Seconds between glances, so that a view of one second gets two.
# Frames between glances: a time lapse is not read whole, and few decoded frames are held.
FEWEST_BETWEEN, MOST_BETWEEN = 4, 15
CUT = 0.75  # At a cut the likeness falls below this share of what it is nearby,
ABRUPT = 3.0  # and loses this many times as much as it does nearby,
CUT_FRAMES = 2  # within this many frames. A lamp takes a frame to come on.
MEMORY = 4  # Glances, or two seconds. A lorry that fills the view has gone by then.


class _Stretch:
    """Glances at one view, in a row. Their running mean is free of passers-by, water and shake."""

    def __init__(self, first: Signature, start: int, *, after_cut: bool) -> None:
        self.start = start  # A frame's index.
        self.glances, self.established = 1, after_cut
        self._sum = self.mean = self._anchor = first
        self._rest = 0  # Glances for which the camera has stayed on the anchor.
        self._earlier = np.zeros_like(first)  # The mean a while ago.
        self._fits: deque[float] = deque(maxlen=MEMORY)

    @property
    def usual_fit(self) -> float:
        """The least likeness to the mean that a glance has lately had."""
        return min(self._fits, default=1.0)

    @property
    def last_fit(self) -> float:
        return self._fits[-1] if self._fits else 0.0

    def add(self, glance: Signature) -> None:
        self._fits.append(float(self.mean @ glance))
        self._sum = self._sum * (1 - 1 / MEMORY) + glance
        self.mean = self._sum / np.linalg.norm(self._sum)
        self.glances, self._rest = self.glances + 1, self._rest + 1
        if self._anchor @ glance < RELATED:
            self._anchor, self._rest = glance, 0
        self.established |= self._rest >= MEMORY
        if self.glances % MEMORY == 0:  # In a busy view only the mean holds still.
            self.established |= bool(self._earlier @ self.mean >= CUT)
            self._earlier = self.mean


class Survey:
    """Fills `views` from the frames that pass through `watch`. Most of them are never loaded."""

    def __init__(self, layout: Layout, *, keep_all: bool = False) -> None:
        """With `keep_all`, every glance is kept, whether or not the view rested."""
        self.views = Views()
        self._layout, self._keep_all = layout, keep_all
        self._newest: int | None = None  # In `views`.
        self._after_cut = False  # There has been one since the newest.

    def watch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Yield the frames unchanged."""
        since: list[Frame] = []  # From the last glance on.
        for frame in frames:
            between = len(since)
            since.append(frame)
            if not between:
                self._last = sign(frame.pixels, self._layout)
                self._stretch = _Stretch(self._last, frame.index, after_cut=True)
            elif between == MOST_BETWEEN or (
                between >= FEWEST_BETWEEN and float(frame.time - since[0].time) >= INTERVAL
            ):
                self._glance(since)
                since = [frame]
            yield frame
        if len(since) > FEWEST_BETWEEN:
            self._glance(since)
        if since:
            self._keep()

    def _glance(self, since: list[Frame]) -> None:
        stretch, now = self._stretch, sign(since[-1].pixels, self._layout)
        fit = stretch.mean @ now
        surprising = fit < max(CUT * stretch.usual_fit, UNRELATED)
        cut = surprising and self._has_cut(since, self._last, now)
        self._last = now
        opening = stretch.established and stretch.glances == 1  # A busy view may be brief too.
        if cut or (fit < UNRELATED and not opening):
            # A shot that changes at once, as when people step in, is known by what follows.
            false_start = not cut and stretch.established and stretch.glances < MEMORY
            stretch.established &= not false_start
            self._keep()
            self._after_cut |= bool(cut)
            self._stretch = _Stretch(now, since[-1].index, after_cut=bool(cut) or false_start)
            return
        if self._keep_all or stretch.glances % MEMORY == 0:
            self._keep()
        stretch.add(now)

    def _keep(self) -> None:
        stretch = self._stretch
        if stretch.glances > 1 or self._keep_all:
            self._newest = self.views.add(
                stretch.mean,
                stretch.start,
                established=stretch.established,
                cut_from=self._newest if self._after_cut else None,
            )
            self._after_cut = False

    def _has_cut(
        self, frames: list[Frame], first: Signature, last: Signature, unrest: float = 0.0
    ) -> bool:
        """Bisect while the change stays in one half. What walks or drives in comes by degrees.

        `unrest` is the greatest loss of likeness in the halves that were set aside.
        """
        half = len(frames) // 2
        middle = sign(frames[half].pixels, self._layout)
        halves = [(frames[: half + 1], first, middle), (frames[half:], middle, last)]
        for (part, before, after), (_, *others) in permutations(halves):
            beside = float(others[0] @ others[1])
            worst = max(unrest, 1 - beside)
            # In a busy view no change is abrupt, and only an unrelated picture shows a cut.
            abrupt = min(CUT * (1 - worst), 1 - ABRUPT * worst)
            limit = max(abrupt, UNRELATED)
            if before @ after >= limit:
                continue
            jumps = len(part) == 2 or (len(part) <= CUT_FRAMES + 1 and abrupt > UNRELATED)
            if not jumps:
                if self._has_cut(part, before, after, worst):
                    return True
                continue
            # In a whirling view every frame is unlike the last, and none of that is a cut.
            rested = beside >= UNRELATED or self._stretch.last_fit >= UNRELATED
            if rested and likeness_despite_shake(before, after) < limit:
                return True
        return False
