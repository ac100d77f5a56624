"""Finds the scene's own shadows, which come and go with the sun or a lamp.

They have outlines, as objects do. But they follow the light, and the ground shows through them.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.threads import parallel_map
from rpca_video.separation.model.averages import median
from rpca_video.separation.model.grid import Image, length_scale, square
from rpca_video.separation.model.seams import distance, exceeds
from rpca_video.separation.model.visibility import MARGIN, SEEN

EXTREME = 0.2  # The share of the samples that stand for the dimmest light, and for the brightest.
MIN_SAMPLES = 3
MIN_CHANGE = 1.15  # The ratio of their gains below which the light counts as steady.
MIN_AGREEMENT = 0.4  # The correlation of a region's detail in the two lights, if it is one ground.


def admit_own_shadows(
    images: Image, gains: Sequence[float], tolerance: Pixels, visible: Pixels
) -> bool:
    """Mark such shadows as seen in `visible`, and tell whether there are any."""
    order, count = np.argsort(gains), int(EXTREME * len(gains))
    if count < MIN_SAMPLES or gains[order[-count]] < MIN_CHANGE * gains[order[count - 1]]:
        return False
    dim, bright = parallel_map(
        median, ([images[i] for i in some] for some in (order[:count], order[-count:]))
    )
    changed = exceeds(distance(dim, bright), tolerance)
    regions, labels = cv2.connectedComponents(changed)
    inside = cv2.erode(changed, square(3)) > 0
    a, b = (cv2.Laplacian(image[0], -1)[inside] for image in (dim, bright))
    both, first, second = (
        np.bincount(labels[inside], product / (a * a + b * b + 1), regions)
        for product in (a * b, a * a, b * b)
    )
    shadows = (both > MIN_AGREEMENT * np.sqrt(first * second) + 1)[labels]
    if not shadows.any():
        return False

    near = cv2.dilate(shadows.view(np.uint8), square(2 * MARGIN * length_scale(dim))) > 0
    low, high = np.minimum(dim, bright), np.maximum(dim, bright)

    def admit(i: int) -> None:
        between = np.maximum(images[i], low)  # np.clip is several times slower.
        covered = exceeds(distance(images[i], np.minimum(between, high, out=between)), tolerance)
        visible[i][near > cv2.dilate(covered, square(MARGIN * length_scale(dim)))] = SEEN

    parallel_map(admit, range(len(images)))
    return True
