"""Measures how far each pixel strays from the model with nothing in front of it."""

from __future__ import annotations

from functools import partial

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.illumination import SATURATED
from rpca_video.background.subspace import Components
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import map_rows
from rpca_video.frames import Pixels

NOISE_WINDOW = 5  # Pixels over which the noise is pooled.
CLIPPING_ERROR = 15.0  # Levels of deviation for each unit by which the gain varies.
LARGEST = 3.0  # The largest of some normal squares is worth about this many usual ones.
MIN_VARIANCE = 0.25  # Levels squared: rounding, in the camera and in the codec.
MAX_RESIDUAL = 2.0  # Tolerances; with the largest square dropped, a missed object is not noise.


def measure_noise(learned: Components, hidden: Pixels, tolerance: Pixels) -> Image:
    """Return the variance of luma, and of both chroma planes together, as (2, height, width)."""
    residuals, components, coefficients = learned.residuals, learned.images, learned.coefficients
    cap = np.square(np.float32(MAX_RESIDUAL) * tolerance)
    sums = np.zeros((3, *cap.shape), np.float32)
    sums[2] = np.maximum(len(hidden) - hidden.sum(axis=0, dtype=np.uint8) - np.float32(LARGEST), 0)
    map_rows(
        partial(_sum_squares, residuals, components, coefficients, hidden, cap, sums), len(cap)
    )
    luma, chroma, seen = (cv2.blur(plane, (NOISE_WINDOW, NOISE_WINDOW)) for plane in sums)
    # One sample's worth of the view's usual noise stands in where the background was never seen.
    usual = [np.median((plane / np.maximum(seen, 1))[::4, ::4]) for plane in (luma, chroma)]
    freedom = len(coefficients) / max(len(coefficients) - 1 - coefficients.shape[1], 1)
    variances = np.stack([luma + usual[0], chroma + usual[1]]) * freedom / (seen + 1)
    return np.asarray(variances + MIN_VARIANCE, np.float32)


def clipping_variance(mean: Image, gains: list[float]) -> Pixels:
    """Return the variance of highlights, which stop following the exposure when they clip."""
    low, high = np.quantile(gains, [0.05, 0.95]).astype(np.float32)
    brightest = mean[0] + np.maximum(np.maximum(1.77 * mean[1], 1.4 * mean[2]), 0)  # Blue or red.
    clipped = np.clip((brightest * high - SATURATED) / (255 - SATURATED) + 1, 0, 1)
    return np.asarray((CLIPPING_ERROR * (high - low) * clipped) ** 2)


@kernel
def _sum_squares(
    residuals: Image,
    components: Image,
    coefficients: Pixels,
    hidden: Pixels,
    cap: Pixels,
    sums: Image,
    top: int,
    bottom: int,
) -> None:
    """Add up the visible squared residuals of luma and of chroma, less each pixel's largest."""
    width = hidden.shape[2]
    rest, largest = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(top, bottom):
        for channel in range(3):
            total = sums[min(channel, 1), y]
            largest[:] = 0
            for i in range(len(residuals)):
                for x in range(width):
                    rest[x] = residuals[i, channel, y, x]
                for k in range(len(components)):
                    weight, component = coefficients[i, k], components[k, channel, y]
                    for x in range(width):
                        rest[x] -= weight * component[x]
                for x in range(width):
                    square = min(rest[x] * rest[x], cap[y, x]) * np.float32(1 - hidden[i, y, x])
                    total[x] += min(square, largest[x])
                    largest[x] = max(square, largest[x])
