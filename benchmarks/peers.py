"""The methods that we are compared with, each at its own defaults."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from benchmarks.harness import Array

CLEANING = 7  # The side of the median filter that the plain subtractors' masks get.
MEDIAN_THRESHOLD = 30  # Levels, on any colour channel.
MEDIAN_FRAMES = 200


def median_plate(frames: Array) -> Array:
    return np.median(frames[:: max(1, len(frames) // MEDIAN_FRAMES)], axis=0).astype(np.uint8)


def median(frames: Array) -> Iterator[Array]:
    plate = median_plate(frames)
    for frame in frames:
        same = cv2.inRange(cv2.absdiff(frame, plate), (0,) * 3, (MEDIAN_THRESHOLD,) * 3)
        yield cv2.medianBlur(same, CLEANING) == 0


def opencv(create: Callable[[], Any]) -> Callable[[], Callable[[Array], Array]]:
    def start() -> Callable[[Array], Array]:
        subtractor = create()

        def apply(frame: Array) -> Array:
            mask = subtractor.apply(frame)
            subtractor.getBackgroundImage()
            return mask

        return apply

    return start


SUBTRACTORS = {
    "MOG2": opencv(cv2.createBackgroundSubtractorMOG2),
    "KNN": opencv(cv2.createBackgroundSubtractorKNN),
}


def clean(mask: Array) -> Array:
    """Return a subtractor's mask as booleans; its shadows are background."""
    found = (mask == 255).view(np.uint8)
    return cv2.medianBlur(found, CLEANING).view(bool)
