"""From an image and its background to a mask: cues, their weights, tracks and upsampling."""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np

from rpca_video.background.grid import MIN_PICTURE_PIXELS, Image
from rpca_video.background.model import Fit
from rpca_video.foreground import network
from rpca_video.foreground.changes import Box, changed_boxes
from rpca_video.foreground.cues import CHANGE_OVER_NOISE, Cues, measure_cues
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.frames import Pixels

UNCHANGED_ODDS = -10.0  # Far from any change.
LONE_OUTLIER = 6.0  # Deviations of the noise, for a frame so small that each pixel stands alone.
# A sensitivity multiplies a pixel's odds by a power of it, which is this many times its squared
# change over noise, up to a clear change.
SENSITIVITY_ODDS, CLEAR_CHANGE = 4.0, 1.6


def cues_of(
    image: Image, fit: Fit, noise: Image, stats: ForegroundStats, sensitivity: float = 1.0
) -> Iterator[tuple[Box, Cues]]:
    """Yield each box around what differs from the background, with its cues."""
    contrast = stats.contrast * max(fit.gain, 1 / 4)
    if boxes := changed_boxes(image, fit.in_view, noise, contrast / sensitivity):
        context = stats.context_under(fit.motion)
        for box in boxes:
            yield box, measure_cues(image, fit.in_view, noise, context, contrast, box)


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
    for (top, bottom, left, right), cues in cues_of(image, fit, noise, stats, sensitivity):
        network.write_log_odds(cues, *network.layers(network.WEIGHTS), top, left, odds)
        if sensitivity != 1:
            change = np.minimum(cv2.blur(cues.outline[CHANGE_OVER_NOISE], (3, 3)), CLEAR_CHANGE)
            odds[top:bottom, left:right] += SENSITIVITY_ODDS * math.log(sensitivity) * change**2
    return odds
