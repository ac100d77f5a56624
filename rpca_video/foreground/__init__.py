"""From an image and its background to a mask: cues, their weights, tracks and upsampling."""

from __future__ import annotations

import math

import numpy as np

from rpca_video.background.grid import MIN_PICTURE_PIXELS, Image
from rpca_video.background.model import Fit
from rpca_video.foreground.cues import Cues, measure_cues
from rpca_video.foreground.network import log_odds
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.frames import Pixels

LONE_OUTLIER = 6.0  # Deviations of the noise, for a frame so small that each pixel stands alone.
SENSITIVITY_ODDS = 3.0  # A sensitivity of s multiplies every pixel's odds by s to this power.


def cues_of(image: Image, fit: Fit, noise: Image, stats: ForegroundStats) -> Cues:
    """`noise` is (2, height, width): the variance of luma, and of both chroma planes together."""
    contrast = max(stats.contrast * fit.gain, stats.contrast / 4)
    return measure_cues(image, fit.seen(), noise, contrast, stats.context_under(fit.motion))


def score_pixels(
    image: Image, fit: Fit, noise: Image, stats: ForegroundStats, sensitivity: float = 1.0
) -> Pixels:
    """Return each pixel's log-odds of being foreground, as float32."""
    if noise[0].size < MIN_PICTURE_PIXELS:
        squares = np.square(image - fit.background).sum(axis=0) / noise.sum(axis=0)
        return np.asarray(squares - np.float32((LONE_OUTLIER / sensitivity) ** 2))
    odds = log_odds(cues_of(image, fit, noise, stats))
    if sensitivity != 1:
        odds += SENSITIVITY_ODDS * math.log(sensitivity)
    return odds
