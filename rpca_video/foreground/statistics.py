"""Measures the contrast of a clip's moving things, and the depth of their hard shadows."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from rpca_video.background.learning import FitResult
from rpca_video.background.visibility import ALIKE
from rpca_video.compute.sampling import thinned
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import PEDESTAL, Pixels

SAMPLES = 12  # Contrast and shadows are the same all through a clip.
FULL_CONTRAST = 80.0  # Levels. Stronger objects earn no further allowance.
CONTRAST_QUANTILE = 0.85  # Of the changed pixels: above shadows and blurred outlines.
MIN_PIXELS = 4  # An image with fewer changed pixels tells nothing.
MIN_CONTRAST = 12.0  # Levels. Fainter changes are a codec's or a flickering lamp's.
SCENE_SHARE = 0.45  # Of the scene's own range: its edges flicker in proportion, whatever moves.
TEXTURE_PRIOR = 30  # Opaque pixels assumed beforehand, so that a few cannot prove a shadow.
RATIO_BINS = 20
SHADOW_BINS = 5  # Sun and sky light a scene evenly, so hard shadows share a narrow band of ratios.
SHADOW_RATIOS = 0.2, 0.9  # Where that band may lie.
MIN_SHADOW_SHARE = 0.3  # Of all changed pixels that the band must hold,
# and how much of the ground's texture must show through it, for a band that ends at each of two
# ratios: codecs keep less texture in deeper shade.
MIN_TRANSPARENCY = (0.6, 0.9), (0.2, 0.8)
MAX_SHADOW_TINT = 6.0  # Levels of chroma.


@dataclass(frozen=True)
class ForegroundStats:
    contrast: float = FULL_CONTRAST  # Levels by which moving things typically stand out.
    black: float = 0.0  # The darkest level in the clip; haze or a sensor's offset lifts it.
    shadow: tuple[float, float] = (0.0, 0.0)  # The brightness ratios of their hard shadows.


def measure_foreground(result: FitResult) -> ForegroundStats:
    """Measure the pixels at which the sample does not show its background."""
    few = thinned(len(result.images), SAMPLES)
    images, hidden = result.images[few], (result.visible[few] <= ALIKE).view(np.uint8)
    plate, noise = result.model.subspace.mean, result.model.noise
    ground = plate[0]
    black = max(float(np.quantile(images[:, 0, ::3, ::3].min(axis=(1, 2)), 0.25)), 0)
    ground_slopes = _slopes(ground)

    def measure(i: int) -> Pixels:
        inside = cv2.erode(hidden[i], np.ones((3, 3), np.uint8))
        change = images[i, 0] - ground
        where = np.flatnonzero(inside & (change**2 > 9 * noise[0]))[::2]
        seen, kept = (image.reshape(3, -1)[:, where] for image in (images[i], plate))
        shade = np.minimum(np.abs(seen[0] + PEDESTAL) / (np.abs(kept[0]) + PEDESTAL), 1)
        tint = np.hypot(*(seen[1:] - shade * kept[1:]))
        shown, expected = _slopes(images[i, 0])[:, where], ground_slopes[:, where] * shade
        products = [
            (a * b).sum(axis=0)
            for a, b in ((shown, expected), (shown, shown), (expected, expected))
        ]
        return np.stack([np.hypot(seen[0] - kept[0], 2 * tint), shade, tint, *products])

    measures = parallel_map(measure, range(len(images)))
    # Image by image, so that one huge shadow does not outweigh a small animal.
    strengths = [
        np.quantile(one[0], CONTRAST_QUANTILE) for one in measures if one.shape[1] >= MIN_PIXELS
    ]
    scene = SCENE_SHARE * np.ptp(np.quantile(ground[::4, ::4], [0.02, 0.98]))
    moving = np.quantile(strengths, 0.75) if strengths else FULL_CONTRAST / 2
    contrast = float(np.clip(max(moving, scene), MIN_CONTRAST, FULL_CONTRAST))
    size, ratio, tint, both, shown, expected = np.hstack(measures)

    # A dark coat or mouse also darkens evenly, but only a shadow lets the texture through.
    grey = tint < MAX_SHADOW_TINT
    counts, edges = np.histogram(ratio[grey], RATIO_BINS, (0, 1))
    first, last = (round(limit * RATIO_BINS) for limit in SHADOW_RATIOS)
    bands = np.convolve(counts[first:last], np.ones(SHADOW_BINS), "valid")
    low, high = edges[first + bands.argmax() + np.array([0, SHADOW_BINS])]
    textured = grey & (ratio > low) & (ratio < high) & (expected > 1) & (shown < 4 * expected + 4)
    transparency = (both[textured] / expected[textured]).sum() / (textured.sum() + TEXTURE_PRIOR)
    if bands.max() > MIN_SHADOW_SHARE * len(size) and transparency > np.interp(
        high, *MIN_TRANSPARENCY
    ):
        return ForegroundStats(contrast, black, (float(low), float(high)))
    return ForegroundStats(contrast, black)


def _slopes(plane: Pixels) -> Pixels:
    """Return the gradient, (2, pixels), of the detail that survives compression."""
    return np.stack(
        [
            d.ravel()
            for d in (cv2.Sobel(plane, -1, dx, 1 - dx, ksize=5, scale=1 / 64) for dx in (0, 1))
        ]
    )
