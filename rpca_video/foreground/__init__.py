"""From an image and its background to a mask: cues, their weights, tracks and upsampling."""

from __future__ import annotations

import math

import cv2
import numpy as np

from rpca_video.background.grid import MIN_PICTURE_PIXELS, Image
from rpca_video.background.model import Fit
from rpca_video.foreground import network
from rpca_video.foreground.cues import CHANGE_OVER_NOISE, Box, Cues, changed_box, measure_cues
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.frames import Pixels

UNCHANGED_ODDS = -10.0  # Far from any change.
LONE_OUTLIER = 6.0  # Deviations of the noise, for a frame so small that each pixel stands alone.
# A sensitivity multiplies a pixel's odds by a power of it, which is this many times its squared
# change over noise, up to a clear change.
SENSITIVITY_ODDS, CLEAR_CHANGE = 4.0, 1.6


def cues_of(
    image: Image, fit: Fit, noise: Image, stats: ForegroundStats, sensitivity: float = 1.0
) -> tuple[Box, Cues] | None:
    """Return the box that holds whatever differs from the background, and its cues."""
    contrast = stats.contrast * max(fit.gain, 1 / 4)
    box = changed_box(image, fit.in_view, noise, contrast / sensitivity)
    if box[0] == box[1]:
        return None
    context = stats.context_under(fit.motion)
    return box, measure_cues(image, fit.in_view, noise, context, contrast, box)


def score_pixels(
    image: Image, fit: Fit, noise: Image, stats: ForegroundStats, sensitivity: float = 1.0
) -> Pixels:
    """Return each pixel's log-odds of being foreground, as float32.

    `noise` is (2, height, width): the variance of luma, and of both chroma planes together.
    """
    if noise[0].size < MIN_PICTURE_PIXELS:
        squares = np.square(image - fit.background).sum(axis=0) / noise.sum(axis=0)
        return np.asarray(squares - np.float32((LONE_OUTLIER / sensitivity) ** 2))
    odds = np.full(image.shape[1:], UNCHANGED_ODDS, np.float32)
    if found := cues_of(image, fit, noise, stats, sensitivity):
        (top, bottom, left, right), cues = found
        network.write_log_odds(cues, *network.layers(network.WEIGHTS), top, left, odds)
        if sensitivity != 1:
            change = np.minimum(cv2.blur(cues.outline[CHANGE_OVER_NOISE], (3, 3)), CLEAR_CHANGE)
            odds[top:bottom, left:right] += SENSITIVITY_ODDS * math.log(sensitivity) * change**2
    return odds
