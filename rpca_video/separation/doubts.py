"""Warnings that name why a result may be poor."""

from __future__ import annotations

import numpy as np

from rpca_video.separation.model.learning import Lesson

MAX_SHAKE = 0.15  # Of the view's width and height. A camera that strays further is being moved.
# Noise, as a share of the mean picture's own variance. Water reaches a tenth; a mean that is
# a smear of different views has less variance than what it leaves unexplained.
MAX_UNEXPLAINED = 0.5
MIN_SMEAR = 8.0**2  # Levels squared; less than this is a plain wall's sensor noise.
MAX_FOREGROUND = 0.5

CAMERA_MOVES = (
    "the camera seems to pan, zoom or travel, so there is no fixed background;"
    " choose a steady part with --start and --duration"
)
CROWDED = (
    "most of the view is foreground, so the background may hold objects;"
    " give a picture of the empty scene with --background"
)


def camera_moves(lesson: Lesson) -> bool:
    """Tell whether the sample shows a moving camera rather than a shaking one."""
    mean, noise = lesson.model.subspace.mean[0], lesson.model.noise[0]
    size = np.array(mean.shape[::-1])
    shifts = [motion @ [*size / 2, 1] / size for motion in lesson.motions if motion is not None]
    strays = (
        len(shifts) > 1
        and np.ptp(np.quantile(shifts, [0.1, 0.9], axis=0), axis=0).max() > MAX_SHAKE
    )
    return bool(strays or np.median(noise[::4, ::4]) > max(MAX_UNEXPLAINED * mean.var(), MIN_SMEAR))
