"""Black and white for data that does not state them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rpca_video.clip import Pixels

SAMPLED_FRAMES = 9  # Spread over the clip: enough to get past a fade or a closed shutter.
_SENSOR_WHITES = tuple(2.0**bits - 1 for bits in (8, 10, 12, 14, 16))
_USUAL_WHITES = 1.0, 255.0
# Shares of a usual white: how far noise may stray past it, and how dark a picture may be.
_OVERSHOOT = 0.25
_DARKEST = 1 / 16


def judge_levels(frames: Iterable[Pixels]) -> tuple[float, float]:
    """Return black and white, given a sample of a clip's frames."""
    low = high = 0.0
    counts = True
    for frame in frames:
        finite = np.isfinite(frame) if frame.dtype.kind == "f" else True
        low = min(low, float(frame.min(initial=0, where=finite)))
        high = max(high, float(frame.max(initial=0, where=finite)))
        counts = frame.dtype.kind != "f"
    if counts and low == 0 and high <= _SENSOR_WHITES[-1]:
        return 0.0, next(white for white in _SENSOR_WHITES if high <= white)
    for white in _USUAL_WHITES:
        if low >= -_OVERSHOOT * white and _DARKEST * white < high <= (1 + _OVERSHOOT) * white:
            return 0.0, white
    return (low, high) if high > low else (0.0, 1.0)
