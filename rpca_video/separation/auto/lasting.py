"""Tells moved furniture, which joins the background, from someone who rests, who does not.

Furniture never stirs, and its stay reaches to an end of the clip.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from rpca_video.clip import Frame, Pixels
from rpca_video.separation.model.backdrop import Backdrop
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.learning import Lesson
from rpca_video.separation.model.occlusion import Choice
from rpca_video.separation.model.visibility import SEEN

ARRIVED_SECONDS = 30  # A thing that stays this long, up to the clip's end, has been put there.
# One that is there from the start and then goes may be an animal asleep. It is furniture only
# if something else has been put down, or after this long.
DEPARTED_SECONDS = 300
MIN_SAMPLES = 3
MAX_STIR = 0.02  # The share of a still thing's pixels that may change,
MIN_STILL = 0.7  # in this share of the samples; in the others someone may pass in front.
MAX_FIXTURES = 4  # Each costs learning the background once more.


@dataclass(frozen=True)
class Fixture:
    """A thing that belongs to the background from frame `start` up to, not including, `stop`."""

    region: Pixels  # 0 or 1 on the grid, as uint8.
    frame: Frame  # One that shows it.
    start: float
    stop: float


def find_fixtures(sample: Sequence[Frame], backdrop: Backdrop, lesson: Lesson) -> list[Fixture]:
    """Return the largest things that were put down for good, or taken away."""
    arrived = [
        Fixture(region, sample[-1], since.index, np.inf)
        for region, since in _still_things(
            sample, lesson.visible, backdrop, lesson, ARRIVED_SECONDS
        )
    ]
    seconds = ARRIVED_SECONDS if arrived else DEPARTED_SECONDS
    departed = [
        Fixture(region, sample[0], 0, until.index + 1)
        for region, until in _still_things(
            sample[::-1], lesson.visible[::-1], backdrop, lesson, seconds
        )
    ]
    return sorted(arrived + departed, key=lambda thing: -int(thing.region.sum()))[:MAX_FIXTURES]


def _still_things(
    sample: Sequence[Frame], visible: Pixels, backdrop: Backdrop, lesson: Lesson, seconds: float
) -> Iterator[tuple[Pixels, Frame]]:
    """Yield each thing that is still up to the sample's last frame, with its first frame."""
    ages = np.array([float(abs(frame.time - sample[-1].time)) for frame in sample])
    first = min(int(np.count_nonzero(ages >= seconds)) - 1, len(sample) - MIN_SAMPLES)
    if first < 0:
        return

    @cache
    def residual(i: int) -> Image:
        image = backdrop.canvas.grid.reduce(sample[i].pixels)
        return np.asarray(image - backdrop.model.fit(image).seen())

    covered = (visible[first:] < SEEN).all(axis=0).view(np.uint8)
    count, labels = cv2.connectedComponents(covered)
    if count == 1:
        return
    image = backdrop.canvas.grid.reduce(sample[-1].pixels)
    objects = backdrop.model.mask(image, backdrop.model.fit(image), 1.0) > 0
    last = Choice(residual(len(sample) - 1), lesson.choice.tolerance)
    stirs = cache(lambda i: last.differs(residual(i)))
    for label in np.unique(labels[objects & (labels > 0)]):
        region = labels == label
        start = first
        while start > 0 and (visible[start - 1][region & objects] < SEEN).mean() > 1 - MAX_STIR:
            start -= 1
        still = {
            i: stirs(i)[region & objects].mean() <= MAX_STIR for i in range(start, len(sample))
        }
        start = min(i for i in still if still[i])
        if start <= first and np.mean([still[i] for i in still if i >= start]) >= MIN_STILL:
            yield region.view(np.uint8), sample[start]
