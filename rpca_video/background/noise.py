"""Measures how far each pixel strays from the model with nothing in front of it."""

from __future__ import annotations

from functools import partial

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.subspace import Components
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import map_rows
from rpca_video.frames import Pixels

NOISE_WINDOW = 5  # Pixels over which the noise is pooled.
LARGEST = 3.0  # The largest of some normal squares is worth about this many usual ones.
MIN_VARIANCE = 0.25  # Levels squared: rounding, in the camera and in the codec.
MAX_RESIDUAL = 2.0  # Tolerances; with the largest square dropped, a missed object is not noise.


def measure_noise(learned: Components, hidden: Pixels, tolerance: Pixels) -> Image:
    """Return the variance of luma, and of both chroma planes together, as (2, height, width)."""
    cap = np.square(np.float32(MAX_RESIDUAL) * tolerance)
    sums = np.zeros((3, *cap.shape), np.float32)
    sums[2] = np.maximum(len(hidden) - hidden.sum(axis=0, dtype=np.uint8) - np.float32(LARGEST), 0)
    map_rows(partial(_sum_squares, learned.residuals, hidden, cap, sums), len(cap))
    luma, chroma, seen = (cv2.blur(plane, (NOISE_WINDOW, NOISE_WINDOW)) for plane in sums)
    # One sample's worth of the view's usual noise stands in where the background was never seen.
    usual = [np.median((plane / np.maximum(seen, 1))[::4, ::4]) for plane in (luma, chroma)]
    fitted = np.ones(cap.shape, np.float32)  # How many values of each pixel were fitted.
    for basis in learned.bases:
        fitted[basis.place] += len(basis.images) * basis.window
    freedom = len(hidden) / np.maximum(len(hidden) - fitted, 1)
    variances = np.stack([luma + usual[0], chroma + usual[1]]) * freedom / (seen + 1)
    return np.asarray(variances + MIN_VARIANCE, np.float32)


@kernel
def _sum_squares(
    residuals: Image, hidden: Pixels, cap: Pixels, sums: Image, top: int, bottom: int
) -> None:
    """Add up the visible squared residuals of luma and of chroma, less each pixel's largest."""
    width = hidden.shape[2]
    largest = np.empty(width, np.float32)
    for y in range(top, bottom):
        for channel in range(3):
            total = sums[min(channel, 1), y]
            largest[:] = 0
            for i in range(len(residuals)):
                rest = residuals[i, channel, y]
                for x in range(width):
                    square = min(rest[x] * rest[x], cap[y, x]) * np.float32(1 - hidden[i, y, x])
                    total[x] += min(square, largest[x])
                    largest[x] = max(square, largest[x])
