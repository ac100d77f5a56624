"""A bounded sample of signatures, and how many views are among them. NumPy only."""

from __future__ import annotations

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.separation.scenes.signature import (
    LENGTH,
    RELATED,
    SAME,
    Signature,
    likeness_despite_shake,
    plainness,
)

CAPACITY = 256  # Signatures: a few for each of the most scenes that there may be.


class Views:
    """When it is full the two most alike merge, so a brief view outlasts hours of another."""

    def __init__(self) -> None:
        self._count = self._cuts = 0
        self._signatures = np.zeros((CAPACITY, LENGTH), np.float32)
        self._likeness = np.full((CAPACITY, CAPACITY), -1, np.float32)  # -1 on the diagonal.
        self._parted = np.zeros((CAPACITY, CAPACITY), bool)
        self._established = np.zeros(CAPACITY, bool)
        self._shots = np.zeros(CAPACITY, int)  # The number of cuts before each.
        self._stretches = np.zeros(CAPACITY, int)

    @property
    def signatures(self) -> Signature:
        return self._signatures[: self._count]

    def add(
        self, signature: Signature, stretch: int, *, established: bool, cut_from: int | None
    ) -> int:
        """Return the signature's place, which holds until the next is added.

        Those of one `stretch` are one view, however far it drifts. A view is `established` if it
        is more than something passing. `cut_from` is the place of the view that a cut has just
        replaced with this one.
        """
        place = self._count
        if place == CAPACITY:
            kept, place = sorted(divmod(int(self._likeness.argmax()), CAPACITY))
            self._merge(kept, place)
            cut_from = kept if cut_from == place else cut_from
        else:
            self._count += 1
        self._signatures[place], self._established[place] = signature, established
        likeness = np.einsum("ij,j", self.signatures, signature)  # Too small to wake BLAS for.
        likeness[place] = -1
        self._likeness[place, : self._count] = self._likeness[: self._count, place] = likeness
        self._cuts += cut_from is not None
        self._shots[place], self._stretches[place] = self._cuts, stretch
        if cut_from is not None:
            self._parted[place, cut_from] = self._parted[cut_from, place] = True
        return place

    def group(self) -> Pixels:
        """Return each signature's view, counted from 0, or -1 if it only passed by.

        Groups join in the order of their likeness, so a chain of small changes is one view.
        """
        count = self._count
        groups = np.arange(count)
        likeness = self._likeness[:count, :count].copy()
        # Across cuts, two views are not related just because both are plain.
        shots, plain = self._shots[:count], plainness(self.signatures)
        likeness -= ((shots[:, None] != shots) & (likeness < SAME)) * (plain @ plain.T)
        stretches = self._stretches[:count]
        likeness[(stretches[:, None] == stretches) & ~np.eye(count, dtype=bool)] = 1
        parted = self._parted[:count, :count].copy()
        while count and likeness.max() >= RELATED:
            a, b = divmod(int(likeness.argmax()), count)
            if likeness[a, b] >= SAME or not parted[a, b]:
                groups[groups == b] = a
                parted[a] = parted[:, a] = parted[a] | parted[b]
                likeness[a] = likeness[:, a] = np.maximum(likeness[a], likeness[b])
                likeness[b] = likeness[:, b] = -1
            likeness[a, a] = likeness[a, b] = likeness[b, a] = -1
        return self._number(groups)

    def _number(self, groups: Pixels) -> Pixels:
        """Number the established groups, with one number for those that only shake parts."""
        count = self._count
        views = np.full(count, -1)
        means: list[Signature] = []
        for group in dict.fromkeys(groups[self._established[:count]]):
            members = groups == group
            mean = self.signatures[members].sum(axis=0)
            mean /= np.linalg.norm(mean)
            rivals = views[self._parted[:count, :count][members].any(axis=0)]
            plainness(mean[None])[:] = 0
            alike = (
                view
                for view, other in enumerate(means)
                if view not in rivals and likeness_despite_shake(mean, other) >= RELATED
            )
            view = next(alike, len(means))
            views[members] = view
            if view == len(means):
                means.append(mean)
        return views

    def _merge(self, kept: int, dropped: int) -> None:
        self._established[kept] |= self._established[dropped]
        self._parted[kept] = self._parted[:, kept] = self._parted[kept] | self._parted[dropped]
        self._parted[dropped] = self._parted[:, dropped] = False
