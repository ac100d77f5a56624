"""What `clean` replaces: the objects, and the changes of light that come with them."""

from __future__ import annotations

from functools import reduce

import cv2
import numpy as np

from rpca_video.background.grid import square
from rpca_video.frames import Mask, Pixels
from rpca_video.output.clean.cells import Cells

BLUR = 1.0  # Cells. It takes noise of 4 levels down to a third of a level.
FAINTEST = 1.8  # Levels. A smaller change cannot be seen.
# A change counts from these multiples of what is usual at its place: of the lasting difference
# from the background, and of the step from frame to frame. Noise stays below the second.
LASTING_MARGIN, FLICKER_MARGIN = 1.6, 4.0
# The share by which what is usual may move in a frame. A passing shadow hardly raises it.
LEARNING_RATE, FIRST_FRAMES = 0.02, 25
# A shadow or a reflection that touches no object must be this many times as strong, in these cells.
LONE_STRENGTH, LONE_CELLS = 1.6, 4
MEMORY = 6  # Frames for which a place counts as an object's, so that a gap in the mask is bridged.
MARGIN, FEATHER = 1, 1  # Cells that are replaced whole around a region, and then less and less.
_SAMPLED = slice(None, None, 3), slice(None, None, 3)  # The cells that give a median.


class RegionFinder:
    """Learns how much each cell usually differs from the background, as leaves and water do."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._frames = cells, 0
        # Running medians, times their margins: of the lasting difference, and of the flicker.
        self._limits = np.empty((2, *cells.shape), np.float32)
        self._planes: list[Pixels] = []
        self._recent = np.zeros(cells.shape, np.uint8)  # Frames left of `MEMORY`.

    def update(self, difference: Pixels, objects: Pixels) -> Pixels:
        """Return each cell's weight of replacement, given frame minus background on the cells."""
        free = objects == 0
        planes = [_smoothed(plane, free) for plane in cv2.split(difference)]
        change = reduce(np.maximum, map(np.abs, planes))
        if not self._frames:
            self._limits[:] = max(FAINTEST, FLICKER_MARGIN * float(_median(change, free)))
        limit = self._limits.max(axis=0)
        count, parts, boxes, _ = cv2.connectedComponentsWithStats(
            objects | (change > limit).view(np.uint8)
        )

        def share_in(cells: Mask) -> Pixels:
            return np.bincount(parts[cells], minlength=count) * (np.arange(count) > 0)

        attached = share_in(~free) > 0
        lone = share_in(change > LONE_STRENGTH * limit) >= LONE_CELLS
        if free.all():  # All that an object can cast into an empty view is a shadow, from outside.
            brightness = planes[int(self._cells.layout.kind == "rgb")]
            lone = share_in(brightness < -LONE_STRENGTH * limit) >= LONE_CELLS
            corners, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:4]
            lone &= ((corners == 0) | (ends == parts.shape[::-1])).any(axis=1)
        chosen = attached | lone | (share_in(self._recent > 0) > 0)
        region = chosen.take(parts)
        self._recent = cv2.max(
            cv2.subtract(self._recent, 1), attached.take(parts) * np.uint8(MEMORY)
        )
        self._learn(planes, change, region, free)
        grown = cv2.dilate(region.view(np.uint8), square(2 * (MARGIN + FEATHER) + 1))
        return np.asarray(cv2.blur(grown * np.float32(1), (2 * FEATHER + 1,) * 2))

    def _learn(self, planes: list[Pixels], change: Pixels, region: Mask, free: Mask) -> None:
        """Next to an object only flicker is learned, or a resting shadow would become usual."""
        self._frames += 1
        rate = np.float32(LEARNING_RATE * max(1, FIRST_FRAMES / self._frames))
        lasting, flicker = self._limits
        lasting *= 1 + rate * np.sign(LASTING_MARGIN * change - lasting) * (~region | free.all())
        if self._planes:
            step = reduce(np.maximum, map(cv2.absdiff, planes, self._planes))
            flicker *= 1 + rate * np.sign(FLICKER_MARGIN * step - flicker) * free
        np.maximum(self._limits, FAINTEST, out=self._limits)
        self._planes = planes


def _smoothed(plane: Pixels, free: Mask) -> Pixels:
    """Leave out the objects, and a change of the whole view."""
    return np.asarray(cv2.GaussianBlur((plane - _median(plane, free)) * free, (0, 0), BLUR))


def _median(values: Pixels, free: Mask) -> np.float32:
    sample = values[_SAMPLED][free[_SAMPLED]]
    return np.float32(np.median(sample) if len(sample) else 0)
