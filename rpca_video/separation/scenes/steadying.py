"""Turns each frame's vote into stays: the Viterbi path on which scenes change at cuts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rpca_video.separation.scenes.survey import CUT
from rpca_video.separation.step import Stay

# What a change of scene costs, in frames that vote against their label: at a cut, and between
# two frames that are just alike. In between it is cheapest where the picture changes most.
AT_CUT, AT_REST = 1.5, 15.0


class _Path(NamedTuple):
    """Holds only the changes of scene, so memory does not grow with the frames."""

    scene: int
    start: int
    time: float
    before: _Path | None


class Vote(NamedTuple):
    scene: int | None  # From 0; None if the frame resembles no scene.
    likeness: float  # To the frame before.
    time: float


def steady(votes: Iterable[Vote], count: int) -> tuple[list[Stay], list[int]]:
    """Return the stays, with scenes numbered as they appear, and the vote that each stands for."""
    costs = np.zeros(count)
    paths = [_Path(scene, 0, 0.0, None) for scene in range(count)]
    frames = 0
    for vote in votes:
        best = int(costs.argmin())
        changed = costs[best] + np.interp(vote.likeness, [0, CUT, 1], [AT_CUT, 2 * AT_CUT, AT_REST])
        for scene in np.flatnonzero(costs > changed).tolist():
            paths[scene] = _Path(scene, frames, vote.time, paths[best])
        np.minimum(costs, changed, out=costs)
        if vote.scene is not None:
            costs[vote.scene] -= 1
        frames += 1

    changes = [paths[int(costs.argmin())]]
    while earlier := changes[-1].before:
        changes.append(earlier)
    changes.reverse()
    order = list(dict.fromkeys(change.scene for change in changes))
    stops = [*(change.start for change in changes[1:]), frames]
    stays = [
        Stay(order.index(change.scene) + 1, change.start, stop, change.time)
        for change, stop in zip(changes, stops, strict=True)
    ]
    return stays, order
