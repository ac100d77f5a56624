"""Display levels for data that states none: estimating them, and recording them in a PNG."""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from rpca_video.compute.signal_range import measure_signal_range
from rpca_video.frames import FLOAT32, UINT16, Layout, Pixels

SAMPLED_FRAMES = 9  # Spread over the clip: enough to get past a fade or a closed shutter.
WHITE_16 = 65535.0
_SENSOR_WHITES = tuple(2.0**bits - 1 for bits in (8, 10, 12, 14, 16))
_USUAL_WHITES = 1.0, 255.0
# Shares of a usual white: how far noise may stray past it, and how faint a picture may be.
_OVERSHOOT = 0.25
_FAINTEST = 1 / 16
_STRAY = 3.0  # Pixels this many spans beyond all the others are faults, if they are lone or stuck.
_OFFSET_SPANS = 3.0  # Data this many of its spans from 0 has an offset, as thermal data does.

_KEYWORD = "rpca-video range"  # Of the PNG text chunk.
_HEADER_BYTES = 33  # PNG's signature and its IHDR chunk.


def with_estimated_levels(layout: Layout, frames: Iterable[Pixels], *, counts: bool) -> Layout:
    """Return the layout of measurements, given a sample of frames in which NaN is unknown.

    `counts` says that the values were stored as whole numbers.
    """
    black, white = _round_range(*_extent(list(frames), counts), counts)
    return replace(layout, black=black, white=white, measured=True)


def _extent(frames: list[Pixels], counts: bool) -> tuple[float, float]:
    """Return the least and the greatest value that is no fault of the sensor."""
    signal = measure_signal_range(frames)
    if signal is None:
        value = next((each.flat[0] for each in frames if np.isfinite(each.flat[0])), 0)
        return float(value), float(value)
    # Half a span of 8-bit counts is the least: a plain view's noise is not the picture's range.
    reach = _STRAY * max(signal.high - signal.low, _SENSOR_WHITES[0] / 2 * counts)
    ends, earlier = [], None
    for frame in frames:
        if signal.is_blank(frame):
            continue
        values = frame.astype(np.float32)
        finite = np.isfinite(values)
        values[~finite] = signal.low
        wanted = (values > signal.low - reach) & (values < signal.high + reach)
        solid = cv2.medianBlur(values, 3) if min(values.shape[:2]) > 3 else values
        if earlier is not None:  # However bright, what is no lone pixel and changes is an object.
            far = (solid <= signal.low - reach) | (solid >= signal.high + reach)
            wanted |= far & (values != earlier)
        if (shown := values[wanted & finite]).size:
            ends += [float(shown.min()), float(shown.max())]
        earlier = values
    return min(ends, default=signal.low), max(ends, default=signal.high)


def _round_range(low: float, high: float, counts: bool) -> tuple[float, float]:
    """Return a usual range that the data is clearly seen in, or else one made for it."""
    span = high - low
    for white in () if counts else _USUAL_WHITES:
        fits = low >= -_OVERSHOOT * white and high <= (1 + _OVERSHOOT) * white
        if fits and (span or high) > _FAINTEST * white:
            return 0.0, white
    in_16_bits = counts and low >= 0 and high <= _SENSOR_WHITES[-1]
    span = max(span, _SENSOR_WHITES[0] / 2 * counts)
    if high > low and max(low, -high) > _OFFSET_SPANS * span:
        low, high = (
            low - span / 2,
            min(high + span / 2, _SENSOR_WHITES[-1] if in_16_bits else math.inf),
        )
        return (float(math.floor(low)), float(math.ceil(high))) if counts else (low, high)
    if in_16_bits:
        return 0.0, next(white for white in _SENSOR_WHITES if high <= white)
    return (min(low, 0.0), max(high, 0.0)) if low or high else (0.0, 1.0)


class ContrastStretch(NamedTuple):
    """The values that are stored as 0 and as 65535, and their type."""

    black: float
    white: float
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, text_chunks: Mapping[Any, Any]) -> ContrastStretch | None:
        with suppress(KeyError, ValueError):
            black, white, kind = text_chunks[_KEYWORD].split()
            return cls(float(black), float(white), UINT16 if kind == "uint16" else FLOAT32)
        return None

    def noted_in(self, png: bytes) -> bytes:
        """Return the file with a tEXt chunk; OpenCV writes none, and Pillow no 16-bit colour."""
        text = f"{_KEYWORD}\0{float(self.black)!r} {float(self.white)!r} {self.dtype.name}".encode()
        chunk = b"tEXt" + text
        framed = struct.pack(">I", len(text)) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return png[:_HEADER_BYTES] + framed + png[_HEADER_BYTES:]

    def undo(self, stored: Pixels) -> Pixels:
        values = self.black + stored * ((self.white - self.black) / WHITE_16)
        return np.asarray(values if self.dtype == FLOAT32 else np.rint(values), self.dtype)
