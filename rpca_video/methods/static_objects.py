"""Tells a static object, which joins the background, from a person who rests, who does not.

A static object is perfectly still, and is there at the clip's start or at its end.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.initialisation import InitialBackground
from rpca_video.background.learning import ALIKE, PreparedSample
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
    image: Image  # One of the sample that shows it.
    start: float
    stop: float


def find_static_objects(
    frames: Sequence[Frame], sample: PreparedSample, model: SceneModel, visible: Pixels
) -> list[StaticObject]:
    """Return the largest things that were put down for good, or taken away."""
    images = [sample.images[i] for i in sample.indices]
    hidden = (visible <= ALIKE)[sample.indices]
    find = partial(_still_regions, model, sample.initial.tolerance)
    arrived = [
        StaticObject(region, images[-1], since.index, np.inf)
        for region, since in find(frames, images, hidden, ARRIVED_SECONDS)
    ]
    seconds = ARRIVED_SECONDS if arrived else DEPARTED_SECONDS
    departed = [
        StaticObject(region, images[0], 0, until.index + 1)
        for region, until in find(frames[::-1], images[::-1], hidden[::-1], seconds)
    ]
    return sorted(arrived + departed, key=lambda each: -int(each.region.sum()))[:MAX_OBJECTS]


def _still_regions(
    model: SceneModel,
    tolerance: Pixels,
    frames: Sequence[Frame],
    images: Sequence[Image],
    hidden: Pixels,
    seconds: float,
) -> Iterator[tuple[Pixels, Frame]]:
    """Yield each thing that is still up to the last of the frames, with its first frame."""
    ages = np.array([float(abs(frame.time - frames[-1].time)) for frame in frames])
    first = min(int(np.count_nonzero(ages >= seconds)) - 1, len(frames) - MIN_SAMPLES)
    if first < 0:
        return
    count, labels = cv2.connectedComponents(hidden[first:].all(axis=0).view(np.uint8))
    if count == 1:
        return
    objects = model.segment(images[-1], model.background.fit(images[-1])) > 0
    changes = cache(lambda i: InitialBackground(images[-1], tolerance).differs(images[i]))
    for label in np.unique(labels[objects & (labels > 0)]):
        region = labels == label
        start = first
        while start > 0 and hidden[start - 1][region & objects].mean() > 1 - MAX_CHANGE:
            start -= 1
        still = {
            i: changes(i)[region & objects].mean() <= MAX_CHANGE for i in range(start, len(frames))
        }
        start = min(i for i in still if still[i])
        if start <= first and np.mean([still[i] for i in still if i >= start]) >= MIN_STILL:
            yield region.view(np.uint8), frames[start]
