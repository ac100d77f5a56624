"""What a whole sample says about each place, before anything in it is called foreground.

A road and a tree are both often unlike their background. But the road is calm between cars, and
the lamp in a room changes with the room's light. The network is given this as context.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.motion import Motion
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import map_rows
from rpca_video.foreground.cues import CONTRAST_STEPS, LARGEST
from rpca_video.frames import Pixels

CONTEXT = (
    "mean difference from the plate",
    "usual difference from the plate",  # The square of the mean root, which rare objects move less.
    "usual change between samples",
    "change that follows the overall light",
    "noise",
    "mean difference in colour",
)
# Levels. Fainter changes are a codec's, and stronger objects are no easier to see.
MIN_CONTRAST, MAX_CONTRAST = 10.0, 100.0


@dataclass(frozen=True)
class ForegroundStats:
    contrast: float  # Levels: half the range of the view, or of what moves in it.
    context: Pixels  # (len(CONTEXT), rows, columns), at half the grid's size.

    @classmethod
    def of(cls, images: Image, plate: Image, gains: Sequence[float]) -> ForegroundStats:
        """`images` are registered and normalised like `plate`, and had these gains."""
        sums = np.zeros((len(CONTEXT), *plate.shape[1:]), np.float32)
        light = np.log(gains, dtype=np.float32)
        light -= light.mean()
        rows = map_rows(partial(_sum_changes, images, plate, light, sums), plate.shape[1])
        peaks = np.max(rows, axis=0)
        view = np.ptp(np.quantile(plate[0, ::4, ::4], [0.01, 0.99]))
        contrast = float(
            np.clip(max(view, np.quantile(peaks, 0.75)) / 2, MIN_CONTRAST, MAX_CONTRAST)
        )
        sums /= len(images)
        sums[1:3] **= 2
        sums[3::2] *= 2
        return cls(contrast, np.array([_as_context(plane, contrast) for plane in sums]))

    def with_noise(self, variance: Pixels) -> ForegroundStats:
        context = self.context.copy()
        context[CONTEXT.index("noise")] = _as_context(np.sqrt(variance), self.contrast)
        return ForegroundStats(self.contrast, context)

    def context_under(self, motion: Motion | None) -> Pixels:
        """Return the context as a displaced camera saw it."""
        return self.context if motion is None else motion.half_to_view(self.context)


def _as_context(plane: Pixels, contrast: float) -> Pixels:
    height, width = plane.shape
    even = cv2.copyMakeBorder(plane, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    half = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    half *= 2 * CONTRAST_STEPS / contrast
    return np.asarray(half / np.sqrt(1 + np.abs(half))).clip(-LARGEST, LARGEST)


@kernel
def _sum_changes(
    images: Image, plate: Image, light: Pixels, sums: Pixels, top: int, bottom: int
) -> Pixels:
    """Add up the context, but for the noise; return each image's greatest difference."""
    peaks, width = np.zeros(len(images), np.int32), plate.shape[2]
    for y in range(top, bottom):
        mean, usual, step, lit = sums[0, y], sums[1, y], sums[2, y], sums[3, y]
        for i in range(len(images)):
            seen, before, kept = images[i, 0, y], images[max(i - 1, 0), 0, y], plate[0, y]
            peak, gain = peaks[i], light[i]
            for x in range(width):
                peak = max(peak, np.int32(abs(seen[x] - kept[x])))
            for x in range(width):
                mean[x] += abs(seen[x] - kept[x])
                usual[x] += np.sqrt(abs(seen[x] - kept[x]))
            for x in range(width):
                step[x] += np.sqrt(abs(seen[x] - before[x]))
                lit[x] += gain * (seen[x] - kept[x])
            for channel in (1, 2):
                seen, kept, colour = images[i, channel, y], plate[channel, y], sums[5, y]
                for x in range(width):
                    colour[x] += abs(seen[x] - kept[x])
                for x in range(width):
                    peak = max(peak, np.int32(np.float32(2) * abs(seen[x] - kept[x])))
            peaks[i] = peak
    return peaks
