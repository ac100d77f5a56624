"""Tells a static object, which joins the background, from a person who rests, who does not.

A static object is perfectly still, and is there at the clip's start or at its end.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.initialisation import InitialBackground
from rpca_video.background.learning import FitResult
from rpca_video.background.visibility import SEEN
from rpca_video.frames import Frame, Pixels
from rpca_video.methods.model import SceneModel

ARRIVED_SECONDS = 30  # A thing that stays this long, up to the clip's end, has been put there.
# One that is there from the start and then goes may be an animal asleep. It is a static object only
# if something else has been put down, or after this long.
DEPARTED_SECONDS = 300
MIN_SAMPLES = 3
MAX_CHANGE = 0.02  # The share of a still thing's pixels that may change,
MIN_STILL = 0.7  # in this share of the samples; in the others someone may pass in front.
MAX_OBJECTS = 4  # Each costs learning the background once more.


@dataclass(frozen=True)
class StaticObject:
    """A thing that belongs to the background from frame `start` up to, not including, `stop`."""

    region: Pixels  # 0 or 1 on the grid, as uint8.
    frame: Frame  # One that shows it.
    start: float
    stop: float


def find_static_objects(
    sample: Sequence[Frame], model: SceneModel, result: FitResult
) -> list[StaticObject]:
    """Return the largest things that were put down for good, or taken away."""
    arrived = [
        StaticObject(region, sample[-1], since.index, np.inf)
        for region, since in _still_regions(sample, result.visible, model, result, ARRIVED_SECONDS)
    ]
    seconds = ARRIVED_SECONDS if arrived else DEPARTED_SECONDS
    departed = [
        StaticObject(region, sample[0], 0, until.index + 1)
        for region, until in _still_regions(
            sample[::-1], result.visible[::-1], model, result, seconds
        )
    ]
    return sorted(arrived + departed, key=lambda each: -int(each.region.sum()))[:MAX_OBJECTS]


def _still_regions(
    sample: Sequence[Frame],
    visible: Pixels,
    model: SceneModel,
    result: FitResult,
    seconds: float,
) -> Iterator[tuple[Pixels, Frame]]:
    """Yield each thing that is still up to the sample's last frame, with its first frame."""
    ages = np.array([float(abs(frame.time - sample[-1].time)) for frame in sample])
    first = min(int(np.count_nonzero(ages >= seconds)) - 1, len(sample) - MIN_SAMPLES)
    if first < 0:
        return

    @cache
    def residual(i: int) -> Image:
        image = model.grid.reduce(sample[i].pixels)
        return np.asarray(image - model.background.fit(image).seen())

    covered = (visible[first:] < SEEN).all(axis=0).view(np.uint8)
    count, labels = cv2.connectedComponents(covered)
    if count == 1:
        return
    image = model.grid.reduce(sample[-1].pixels)
    objects = model.segment(image, model.background.fit(image)) > 0
    last = InitialBackground(residual(len(sample) - 1), result.initial.tolerance)
    changes = cache(lambda i: last.differs(residual(i)))
    for label in np.unique(labels[objects & (labels > 0)]):
        region = labels == label
        start = first
        while start > 0 and (visible[start - 1][region & objects] < SEEN).mean() > 1 - MAX_CHANGE:
            start -= 1
        still = {
            i: changes(i)[region & objects].mean() <= MAX_CHANGE for i in range(start, len(sample))
        }
        start = min(i for i in still if still[i])
        if start <= first and np.mean([still[i] for i in still if i >= start]) >= MIN_STILL:
            yield region.view(np.uint8), sample[start]
