"""From an image and its background to a mask: cues, their weights, tracks and upsampling."""

from __future__ import annotations

import math

import cv2
import numpy as np

from rpca_video.background.grid import MIN_PICTURE_PIXELS, Image
from rpca_video.background.model import Fit
from rpca_video.foreground.cues import Cues, Window, changed_window, measure_cues
from rpca_video.foreground.network import log_odds
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.frames import Pixels

UNCHANGED_ODDS = -10.0  # Far from any change.
LONE_OUTLIER = 6.0  # Deviations of the noise, for a frame so small that each pixel stands alone.
# A sensitivity multiplies a pixel's odds by a power of it, which is this many times its squared
# change over noise, up to a clear change.
SENSITIVITY_ODDS, CLEAR_CHANGE = 4.0, 1.6


def cues_of(
    image: Image, fit: Fit, noise: Image, stats: ForegroundStats, sensitivity: float = 1.0
) -> tuple[Window, Cues] | None:
    """Return the window that holds whatever differs from the background, and its cues.

    `noise` is (2, height, width): the variance of luma, and of both chroma planes together.
    """
    contrast = max(stats.contrast * fit.gain, stats.contrast / 4)
    window = changed_window(image, fit.in_view, noise, contrast / sensitivity)
    if window is None:
        return None
    image, background, noise = (
        np.ascontiguousarray(each[:, *window]) for each in (image, fit.in_view, noise)
    )
    halved = (slice(each.start // 2, (each.stop + 1) // 2) for each in window)
    context = stats.context_under(fit.motion)[:, *halved]
    return window, measure_cues(image, background, noise, contrast, context)


def score_pixels(
    image: Image, fit: Fit, noise: Image, stats: ForegroundStats, sensitivity: float = 1.0
) -> Pixels:
    """Return each pixel's log-odds of being foreground, as float32."""
    if noise[0].size < MIN_PICTURE_PIXELS:
        squares = np.square(image - fit.background).sum(axis=0) / noise.sum(axis=0)
        return np.asarray(squares - np.float32((LONE_OUTLIER / sensitivity) ** 2))
    odds = np.full(image.shape[1:], UNCHANGED_ODDS, np.float32)
    if found := cues_of(image, fit, noise, stats, sensitivity):
        window, cues = found
        odds[window] = log_odds(cues)
        if sensitivity != 1:
            change = np.minimum(cv2.blur(cues.outline[0], (3, 3)), CLEAR_CHANGE)
            odds[window] += SENSITIVITY_ODDS * math.log(sensitivity) * change**2
    return odds
