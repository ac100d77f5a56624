"""Measures how far each pixel's colour strays by itself, before any background is known."""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.threads import parallel_map
from rpca_video.separation.model.averages import ranked
from rpca_video.separation.model.grid import Image

STRIDE, POOL = 2, 5  # Every other pixel is looked at, and changes are pooled over so many.
LULL = 0.08  # The share of the time that every place is taken to be undisturbed.
REPEATED = 0.1  # Of the usual change: a sample that changes less repeats the last.
NOISE_MULTIPLE = 2.4  # Colours differ beyond this many times the quiet change between samples,
MIN_DIFFERENCE = 14.0  # and beyond this many levels, within which lighting strays.
FAINT_SHARE, FAINTEST = 0.07, 4.0  # In a faint clip, this share of its strongest changes instead.
MAX_NOISE_RATIO = 4.0  # To the view's median; more is steady traffic, not noise.
RIPPLING = 0.7  # Water and leaves change in their detail for at least this share of the time,
MAX_SWELL = 0.5  # while their pooled brightness changes by less than this share of that.


def measure_tolerance(images: Image, steps: Pixels) -> Pixels:
    """Return uint8 distances, given the uint8 distances between consecutive images."""
    height, width = steps.shape[1:]
    steps = steps[:, ::STRIDE, ::STRIDE].copy()
    sizes = steps.mean(axis=(1, 2), dtype=np.float32)
    fresh = np.flatnonzero(sizes >= REPEATED * sizes.mean())
    pooled = [cv2.blur(steps[i], (POOL, POOL)) for i in fresh]
    lumas = images[:, 0, ::STRIDE, ::STRIDE]
    calm = parallel_map(
        lambda i: 255 - cv2.convertScaleAbs(cv2.blur(lumas[i + 1] - lumas[i], (POOL, POOL))), fresh
    )
    # Pooled over a patch, noise is steady in time, so even a busy place shows it in a lull.
    # But on water the lull is a boat.
    lull, ripple = (ranked(pooled, share, len(fresh)) for share in (LULL, 1 - RIPPLING))
    lull = np.minimum(lull, MAX_NOISE_RATIO * (np.median(lull[::2, ::2]) + 1))
    water = 255 - ranked(calm, 1 - RIPPLING, len(fresh)) < MAX_SWELL * ripple
    noise = np.where(cv2.medianBlur(water.view(np.uint8), POOL), ripple, lull) + 0.5  # Was floored.
    strongest = np.quantile(steps.max(axis=(1, 2)), 0.75)
    floor = np.clip(FAINT_SHARE * strongest, FAINTEST, MIN_DIFFERENCE)
    tolerance = np.clip(NOISE_MULTIPLE * noise, floor, 255).astype(np.uint8)
    return np.asarray(cv2.resize(tolerance, (width, height)))
