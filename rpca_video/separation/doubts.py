"""Warnings that name why a result may be poor."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from rpca_video.clip import Layout, Pixels
from rpca_video.separation.colour import luma
from rpca_video.separation.scenes.signature import SIZE, likeness_despite_shake, sign
from rpca_video.separation.step import Step, Summary

PAIRS = 6  # Of frames half a clip apart.
# A fixed camera's pairs have this likeness at this quantile, even with the view half covered.
# Views that have nothing in common reach 0.2.
FIXED_LIKENESS, QUANTILE = 0.27, 0.7
MIN_DETAIL = 1.0  # Levels between neighbouring cells. A view with less is only a sensor's noise.
MAX_FOREGROUND = 0.35  # Of all pixels. Two people who fill the view reach 0.3.

CAMERA_MOVES = (
    "the camera seems to pan, zoom or travel, so there is no fixed background;"
    " choose a steady part with --start and --duration"
)
CROWDED = (
    "much of the view is foreground, so the camera may zoom or roll, or the background may hold"
    " objects; choose a steady part, or give a picture of the empty scene with --background"
)


def watch_foreground(steps: Iterable[Step], summary: Summary) -> Iterator[Step]:
    """Yield the steps, and warn at the end if too much of them was foreground."""
    covered, count = 0.0, 0
    for step in steps:
        glimpse = step.mask[::7, ::7]
        covered, count = covered + np.count_nonzero(glimpse) / glimpse.size, count + 1
        yield step
    if covered > MAX_FOREGROUND * count and CAMERA_MOVES not in summary.warnings:
        summary.warn(CROWDED)


def camera_moves(frames: Sequence[Pixels], layout: Layout) -> bool:
    """Tell whether a scene's frames, in time order, fail to show one view."""
    chosen = [frames[i] for i in np.linspace(0, len(frames) - 1, 2 * PAIRS).round().astype(int)]
    signatures = [sign(pixels, layout) for pixels in chosen]
    likeness = list(map(likeness_despite_shake, signatures[:PAIRS], signatures[PAIRS:]))
    if np.quantile(likeness, QUANTILE) >= FIXED_LIKENESS:
        return False
    cells = cv2.resize(luma(chosen[0], layout).astype(np.float32), SIZE, None, 0, 0, cv2.INTER_AREA)
    return bool(np.abs(np.diff(cells)).mean() > MIN_DETAIL * layout.level)
