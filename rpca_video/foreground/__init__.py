"""From an image and its background to a mask: cues, regularisation and upsampling."""

from __future__ import annotations

import numpy as np

from rpca_video.background.grid import MIN_PICTURE_PIXELS, Image
from rpca_video.background.model import Fit
from rpca_video.foreground.cues import score_pixels
from rpca_video.foreground.regularisation import regularise
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.frames import Pixels

GAIN_POWER = 0.7  # Ripples grow with the light, and a sensor's noise with its square root.
LONE_OUTLIER = 6.0  # Deviations of the noise, for a frame so small that each pixel stands alone.


def segment(
    image: Image, fit: Fit, noise: Image, stats: ForegroundStats, sensitivity: float
) -> Pixels:
    """Return 1 for foreground and 0 for background, as uint8.

    `noise` is (2, height, width): the variance of luma, and of both chroma planes together.
    """
    if noise[0].size < MIN_PICTURE_PIXELS:
        squares = np.square(image - fit.background).sum(axis=0)
        return np.asarray(squares > (LONE_OUTLIER / sensitivity) ** 2 * noise.sum(axis=0), np.uint8)
    scores = score_pixels(image, fit.seen(), noise, stats, sensitivity / fit.gain**GAIN_POWER)
    return regularise(scores, noise[0])
