"""Shot detection on two probe frames a second, and the grouping of shots into views."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import permutations

import numpy as np

from rpca_video.frames import Frame, Layout, Pixels
from rpca_video.scenes.signature import (
    LENGTH,
    RELATED,
    SAME,
    UNRELATED,
    Signature,
    plainness,
    shift_tolerant_similarity,
    signature_of,
)

PROBE_INTERVAL = 0.47  # Seconds between probes, so that a view of one second gets two.
# Frames between probes: a time lapse is not read whole, and few decoded frames are held.
FEWEST_BETWEEN, MOST_BETWEEN = 4, 15
CUT_SIMILARITY = 0.75  # At a cut the similarity falls below this share of what it is nearby,
ABRUPT = 3.0  # and loses this many times as much as it does nearby,
CUT_FRAMES = 2  # within this many frames. A lamp takes a frame to come on.
WINDOW_PROBES = 4  # Probes, or two seconds. A lorry that fills the view has gone by then.

CAPACITY = 256  # Signatures: a few for each of the most scenes that there may be.


class _Shot:
    """Consecutive probes of one view. Their running mean is free of passers-by, water and shake."""

    def __init__(self, first: Signature, start: int, *, after_cut: bool) -> None:
        self.start = start  # A frame's index.
        self.probes, self.established = 1, after_cut
        self._sum = self.mean = self._anchor = first
        self._on_anchor = 0  # Probes for which the camera has stayed on the anchor.
        self._earlier = np.zeros_like(first)  # The mean a while ago.
        self._similarities: deque[float] = deque(maxlen=WINDOW_PROBES)

    @property
    def least_similarity(self) -> float:
        """The least similarity to the mean that a probe has lately had."""
        return min(self._similarities, default=1.0)

    @property
    def last_similarity(self) -> float:
        return self._similarities[-1] if self._similarities else 0.0

    def add(self, probe: Signature) -> None:
        self._similarities.append(float(self.mean @ probe))
        self._sum = self._sum * (1 - 1 / WINDOW_PROBES) + probe
        self.mean = self._sum / np.linalg.norm(self._sum)
        self.probes, self._on_anchor = self.probes + 1, self._on_anchor + 1
        if self._anchor @ probe < RELATED:
            self._anchor, self._on_anchor = probe, 0
        self.established |= self._on_anchor >= WINDOW_PROBES
        if self.probes % WINDOW_PROBES == 0:  # In a busy view only the mean holds still.
            self.established |= bool(self._earlier @ self.mean >= CUT_SIMILARITY)
            self._earlier = self.mean


class Survey:
    """Fills `views` from the frames that pass through `watch`. Most of them are never loaded."""

    def __init__(self, layout: Layout, *, keep_all: bool = False) -> None:
        """With `keep_all`, every probe is kept, even if its view does not hold still."""
        self.views = Views()
        self._layout, self._keep_all = layout, keep_all
        self._newest: int | None = None  # In `views`.
        self._after_cut = False  # There has been a cut since the newest.

    def watch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Yield the frames unchanged."""
        since: list[Frame] = []  # From the last probe on.
        for frame in frames:
            between = len(since)
            since.append(frame)
            if not between:
                self._last = signature_of(frame.pixels, self._layout)
                self._shot = _Shot(self._last, frame.index, after_cut=True)
            elif between == MOST_BETWEEN or (
                between >= FEWEST_BETWEEN and float(frame.time - since[0].time) >= PROBE_INTERVAL
            ):
                self._probe(since)
                since = [frame]
            yield frame
        if len(since) > FEWEST_BETWEEN:
            self._probe(since)
        if since:
            self._keep()

    def _probe(self, since: list[Frame]) -> None:
        shot, now = self._shot, signature_of(since[-1].pixels, self._layout)
        similarity = shot.mean @ now
        surprising = similarity < max(CUT_SIMILARITY * shot.least_similarity, UNRELATED)
        cut = surprising and self._has_cut(since, self._last, now)
        self._last = now
        opening = shot.established and shot.probes == 1  # A busy view may be brief too.
        if cut or (similarity < UNRELATED and not opening):
            # A shot that changes at once, as when people step in, is known by what follows.
            false_start = not cut and shot.established and shot.probes < WINDOW_PROBES
            shot.established &= not false_start
            self._keep()
            self._after_cut |= bool(cut)
            self._shot = _Shot(now, since[-1].index, after_cut=bool(cut) or false_start)
            return
        if self._keep_all or shot.probes % WINDOW_PROBES == 0:
            self._keep()
        shot.add(now)

    def _keep(self) -> None:
        shot = self._shot
        if shot.probes > 1 or self._keep_all:
            self._newest = self.views.add(
                shot.mean,
                shot.start,
                established=shot.established,
                cut_from=self._newest if self._after_cut else None,
            )
            self._after_cut = False

    def _has_cut(
        self, frames: list[Frame], first: Signature, last: Signature, nearby_loss: float = 0.0
    ) -> bool:
        """Bisect while the change lies in one half. An object that enters changes it gradually.

        `nearby_loss` is the greatest loss of similarity in the halves that were set aside.
        """
        half = len(frames) // 2
        middle = signature_of(frames[half].pixels, self._layout)
        halves = [(frames[: half + 1], first, middle), (frames[half:], middle, last)]
        for (part, before, after), (_, *others) in permutations(halves):
            beside = float(others[0] @ others[1])
            worst = max(nearby_loss, 1 - beside)
            # In a busy view no change is abrupt, and only an unrelated picture shows a cut.
            abrupt = min(CUT_SIMILARITY * (1 - worst), 1 - ABRUPT * worst)
            limit = max(abrupt, UNRELATED)
            if before @ after >= limit:
                continue
            jumps = len(part) == 2 or (len(part) <= CUT_FRAMES + 1 and abrupt > UNRELATED)
            if not jumps:
                if self._has_cut(part, before, after, worst):
                    return True
                continue
            # Under fast motion every frame is unlike the last, and none of that is a cut.
            steady = beside >= UNRELATED or self._shot.last_similarity >= UNRELATED
            if steady and shift_tolerant_similarity(before, after) < limit:
                return True
        return False


class Views:
    """A bounded set of the shots' signatures, and their single-linkage grouping into views.

    When it is full the two most similar merge, so a brief view outlasts hours of another.
    """

    def __init__(self) -> None:
        self._count = self._cuts = 0
        self._signatures = np.zeros((CAPACITY, LENGTH), np.float32)
        self._similarity = np.full((CAPACITY, CAPACITY), -1, np.float32)  # -1 on the diagonal.
        self._cannot_link = np.zeros((CAPACITY, CAPACITY), bool)  # A cut lies between.
        self._established = np.zeros(CAPACITY, bool)
        self._cuts_before = np.zeros(CAPACITY, int)
        self._shot_starts = np.zeros(CAPACITY, int)

    @property
    def signatures(self) -> Signature:
        return self._signatures[: self._count]

    def add(
        self, signature: Signature, shot_start: int, *, established: bool, cut_from: int | None
    ) -> int:
        """Return the signature's place, which holds until the next is added.

        Those with one `shot_start` are one view, however far it drifts. A view is `established`
        if it is more than something passing. `cut_from` is the place of the view that a cut has
        just replaced with this one.
        """
        place = self._count
        if place == CAPACITY:
            kept, place = sorted(divmod(int(self._similarity.argmax()), CAPACITY))
            self._merge(kept, place)
            cut_from = kept if cut_from == place else cut_from
        else:
            self._count += 1
        self._signatures[place], self._established[place] = signature, established
        similarity = np.einsum("ij,j", self.signatures, signature)  # Too small to wake BLAS for.
        similarity[place] = -1
        self._similarity[place, : self._count] = self._similarity[: self._count, place] = similarity
        self._cuts += cut_from is not None
        self._cuts_before[place], self._shot_starts[place] = self._cuts, shot_start
        if cut_from is not None:
            self._cannot_link[place, cut_from] = self._cannot_link[cut_from, place] = True
        return place

    def group(self) -> Pixels:
        """Return each signature's view, counted from 0, or -1 if it only passed by.

        Groups join in the order of their similarity, so a chain of small changes is one view.
        """
        count = self._count
        groups = np.arange(count)
        similarity = self._similarity[:count, :count].copy()
        # Across cuts, two views are not related just because both are plain.
        cuts_before, plain = self._cuts_before[:count], plainness(self.signatures)
        across_cuts = cuts_before[:, None] != cuts_before
        similarity -= (across_cuts & (similarity < SAME)) * (plain @ plain.T)
        starts = self._shot_starts[:count]
        similarity[(starts[:, None] == starts) & ~np.eye(count, dtype=bool)] = 1
        cannot_link = self._cannot_link[:count, :count].copy()
        while count and similarity.max() >= RELATED:
            a, b = divmod(int(similarity.argmax()), count)
            if similarity[a, b] >= SAME or not cannot_link[a, b]:
                groups[groups == b] = a
                cannot_link[a] = cannot_link[:, a] = cannot_link[a] | cannot_link[b]
                similarity[a] = similarity[:, a] = np.maximum(similarity[a], similarity[b])
                similarity[b] = similarity[:, b] = -1
            similarity[a, a] = similarity[a, b] = similarity[b, a] = -1
        return self._number(groups)

    def _number(self, groups: Pixels) -> Pixels:
        """Number the established groups, with one number for those that differ only by shake."""
        count = self._count
        views = np.full(count, -1)
        means: list[Signature] = []
        for group in dict.fromkeys(groups[self._established[:count]]):
            members = groups == group
            mean = self.signatures[members].sum(axis=0)
            mean /= np.linalg.norm(mean)
            excluded = views[self._cannot_link[:count, :count][members].any(axis=0)]
            plainness(mean[None])[:] = 0
            alike = (
                view
                for view, other in enumerate(means)
                if view not in excluded and shift_tolerant_similarity(mean, other) >= RELATED
            )
            view = next(alike, len(means))
            views[members] = view
            if view == len(means):
                means.append(mean)
        return views

    def _merge(self, kept: int, dropped: int) -> None:
        self._established[kept] |= self._established[dropped]
        cannot_link = self._cannot_link
        cannot_link[kept] = cannot_link[:, kept] = cannot_link[kept] | cannot_link[dropped]
        cannot_link[dropped] = cannot_link[:, dropped] = False
