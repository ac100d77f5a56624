"""Warnings that name why a result may be poor."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from rpca_video.background.learning import FitResult, PreparedSample
from rpca_video.compute.sampling import evenly_spaced
from rpca_video.frames import Layout, Pixels, luma
from rpca_video.scenes.signature import SIZE, shift_tolerant_similarity, signature_of

PAIRS = 6  # Of frames half a clip apart.
# A fixed camera's pairs have this similarity at this quantile, even with the view half covered.
# Views that have nothing in common reach 0.2.
FIXED_SIMILARITY, QUANTILE = 0.27, 0.7
MIN_DETAIL = 1.0  # Levels between neighbouring cells. A view with less is only a sensor's noise.
MAX_FOREGROUND = 0.35  # Of all pixels. Two people who fill the view reach 0.3.

# Of the pixels that are no foreground, the share that may differ from their background. Choppy
# water in half of the view leaves a tenth.
MAX_UNEXPLAINED = 0.15
CHANGING_LIGHT = 1.5  # The ratio of a sample's brighter gains to its dimmer ones.

CAMERA_MOVES = (
    "the camera seems to pan, zoom or travel, so there is no fixed background;"
    " choose a steady part with --start and --duration"
)
CROWDED = (
    "much of the view is foreground, so the camera may zoom or roll, or the background may hold"
    " objects; choose a steady part, or give a picture of the empty scene with --background"
)


def crowding(foreground_share: float, warnings: Sequence[str]) -> list[str]:
    """Warn if too much of a clip was foreground, unless `warnings` already say why."""
    return [CROWDED] if foreground_share > MAX_FOREGROUND and CAMERA_MOVES not in warnings else []


def misfit(sample: PreparedSample, result: FitResult) -> list[str]:
    """Warn if the background model does not explain its own sample, and name the likely cause."""
    if result.unexplained <= MAX_UNEXPLAINED:
        return []
    dim, bright = np.quantile(sample.gains, [0.1, 0.9])
    if sample.shaky:
        cause = "the camera moves more than can be undone; choose a steady part"
    elif bright > CHANGING_LIGHT * dim:
        cause = "the light changes in too many ways; separate shorter parts, or try --scenes"
    else:
        cause = "leaves, water or a crowd keep moving; give --ignore or --background"
    return [f"much of the view fits no background, so objects may be missed; probably {cause}"]


def camera_moves(frames: Sequence[Pixels], layout: Layout) -> bool:
    """Tell whether a scene's frames, in time order, fail to show one view."""
    chosen = [frames[i] for i in evenly_spaced(len(frames), 2 * PAIRS, nearest=True)]
    signatures = [signature_of(pixels, layout) for pixels in chosen]
    similarity = list(map(shift_tolerant_similarity, signatures, signatures[len(chosen) // 2 :]))
    if np.quantile(similarity, QUANTILE) >= FIXED_SIMILARITY:
        return False
    cells = cv2.resize(luma(chosen[0], layout).astype(np.float32), SIZE, None, 0, 0, cv2.INTER_AREA)
    return bool(np.abs(np.diff(cells)).mean() > MIN_DETAIL * layout.level)
