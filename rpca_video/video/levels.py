"""Black and white for data that does not state them."""

from __future__ import annotations

import math
from collections.abc import Iterable

import cv2
import numpy as np

from rpca_video.clip import Pixels

SAMPLED_FRAMES = 9  # Spread over the clip: enough to get past a fade or a closed shutter.
_SENSOR_WHITES = tuple(2.0**bits - 1 for bits in (8, 10, 12, 14, 16))
_USUAL_WHITES = 1.0, 255.0
# Shares of a usual white: how far noise may stray past it, and how dark a picture may be.
_OVERSHOOT = 0.25
_DARKEST = 1 / 16
_STRAY = 3.0  # Lone pixels this many spans beyond all the others are faults of the sensor.
_PEDESTAL = 3.0  # Data this many of its spans above 0 is on a pedestal, as a thermal camera's is.


def judge_levels(frames: Iterable[Pixels]) -> tuple[float, float]:
    """Return black and white, given a sample of a clip's frames."""
    ranges, counts = [], True
    for frame in frames:
        ranges += _ranges(frame)
        counts = frame.dtype.kind != "f"
    lows, highs, solid_lows, solid_highs = zip(*ranges or [(0.0,) * 4], strict=True)
    low, high, solid_low, solid_high = min(lows), max(highs), min(solid_lows), max(solid_highs)
    # Half a span of 8-bit counts is the least: a plain view's noise is not the picture's range.
    span = max(solid_high - solid_low, _SENSOR_WHITES[0] / 2 * counts)
    if span:
        low = low if low > solid_low - _STRAY * span else solid_low
        high = high if high < solid_high + _STRAY * span else solid_high
    span = max(span, high - low)
    if high > low > _PEDESTAL * span and high > (1 + _OVERSHOOT) * _USUAL_WHITES[-1]:
        return float(math.floor(low - span / 2)), min(
            math.ceil(high + span / 2), _top(high, counts)
        )

    low, high = min(low, 0.0), max(high, 0.0)
    if counts and low == 0 and high <= _SENSOR_WHITES[-1]:
        return 0.0, next(white for white in _SENSOR_WHITES if high <= white)
    for white in _USUAL_WHITES:
        if low >= -_OVERSHOOT * white and _DARKEST * white < high <= (1 + _OVERSHOOT) * white:
            return 0.0, white
    return (low, high) if high > low else (0.0, 1.0)


def _top(high: float, counts: bool) -> float:
    return _SENSOR_WHITES[-1] if counts and high <= _SENSOR_WHITES[-1] else math.inf


def _ranges(frame: Pixels) -> list[tuple[float, float, float, float]]:
    """Return the least and greatest finite value, then the same without lone pixels, if any."""
    with np.errstate(over="ignore"):
        values = frame.astype(np.float32, order="C")
    finite = np.isfinite(values)
    if not finite.any():
        return []
    values[~finite] = values.flat[finite.argmax()]
    solid = cv2.medianBlur(values, 3) if min(values.shape[:2]) > 3 else values
    return [(float(values.min()), float(values.max()), float(solid.min()), float(solid.max()))]
