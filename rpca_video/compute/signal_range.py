"""The robust dynamic range of sensor data, whatever its gain, offset and faulty pixels."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpca_video.frames import Pixels

PROBE_SAMPLES = 40_000  # Of each frame: the tails below are then known from many values.
# The range takes in all but this share of the values at each end, and those too if they lie
# within this share of its width.
TAIL, TAIL_WIDTH = 0.002, 0.1
BULK = 0.05, 0.95  # Quantiles that lamps and faulty pixels do not reach.
FENCE = 1.5  # Widths of the bulk. A pixel that is always further out is a lamp or a fault.
MIN_RANGE = 64.0  # Deviations of the noise, so that a plain view is not all grain.
ROUNDING_NOISE = 0.5  # Counts: whole numbers are at least this uncertain.
# The mean of the smaller half of |a - b - c + d| on a difference of frames with unit noise.
CHECKER_MEAN = 0.918


@dataclass(frozen=True, eq=False)
class SignalRange:
    """A robust dynamic range, `low` < `high`, in the samples' own units.

    `places` are the flat indices of the samples that have always been beyond it, such as stuck
    pixels and lamps, and `excess` is by how much at least.
    """

    low: float
    high: float
    places: NDArray[np.intp]
    excess: NDArray[np.float64]

    @property
    def limits(self) -> tuple[float, float]:
        """Where values are clipped. The margins leave room for objects that no sample showed."""
        return 2 * self.low - self.high, 2 * self.high - self.low

    def clip(self, pixels: Pixels) -> Pixels:
        """Return a copy of a frame without its persistent `excess`, and within the limits."""
        low, high = _storable(np.array(self.limits), pixels.dtype)
        clipped: Pixels = pixels.clip(low, high)
        shifted = (pixels.take(self.places) - self.excess).clip(low, high)
        clipped.put(self.places, _storable(shifted, pixels.dtype))
        return clipped

    def restore(self, background: Pixels) -> Pixels:
        """Return the background of a clipped frame with the persistent `excess` put back."""
        restored = background.copy()
        values = background.take(self.places) + self.excess
        restored.put(self.places, _storable(values, background.dtype))
        return restored

    def after(self, pixels: Pixels) -> SignalRange:
        """Return the range with only as much excess as this frame has too."""
        values = pixels.take(self.places).astype(np.float64)
        now = values - values.clip(self.low, self.high)
        excess = now.clip(np.minimum(self.excess, 0), np.maximum(self.excess, 0))
        return replace(self, places=self.places[excess != 0], excess=excess[excess != 0])

    def is_blank(self, pixels: Pixels) -> bool:
        """Tell whether a frame is one value beyond the range: saturated, or lost by the camera."""
        first = pixels.flat[0]
        return not self.low <= first <= self.high and bool((pixels == first).all())


def measure_signal_range(frames: Iterable[Pixels]) -> SignalRange | None:
    """Return the range of one or more frames, in which NaN is unknown; None for a single value."""
    rest = iter(frames)
    least = most = previous = next(rest)
    stride = math.ceil(math.sqrt(least.size / PROBE_SAMPLES))
    probes, noises = [least[::stride, ::stride].flatten()], []
    for frame in rest:
        probes.append(frame[::stride, ::stride].flatten())
        noises.append(_noise(frame, previous, stride))
        least, most, previous = np.fmin(least, frame), np.fmax(most, frame), frame
    values = np.array(probes, np.float64)
    values[np.isinf(values)] = np.nan

    low, middle, high = _robust_range(values)
    if low == high:  # A drawing in a few flat tones, or a speck that the probes missed.
        known = np.append(least[np.isfinite(least)], most[np.isfinite(most)])
        if not known.size or known.min() == known.max():
            return None
        low, middle, high = float(known.min()), float(known.min()), float(known.max())
    noise = max(float(np.median(noises or [0])), ROUNDING_NOISE * (least.dtype.kind == "u"))
    stretch = max(MIN_RANGE * noise / (high - low), 1)
    ends = middle + stretch * (np.array([low, high]) - middle)
    low, high = _storable(ends, least.dtype).tolist()

    places = np.flatnonzero((least > high) | (most < low))
    nearest = np.where(least.take(places) > high, least.take(places), most.take(places))
    values = nearest.astype(np.float64)
    return SignalRange(low, high, places, values - values.clip(low, high))


def _robust_range(values: Pixels) -> tuple[float, float, float]:
    """Return the low end, the median and the high end of (frames, samples) values."""
    everything, varies = values, np.fmin.reduce(values) < np.fmax.reduce(values)
    changing = values[:, varies] if varies.any() else values
    for extreme in (np.fmin.reduce(values, None), np.fmax.reduce(values, None)):
        # Saturation and "no data" codes are one value at an end. So is a flat background,
        # but that is most of what the changing pixels show.
        if np.mean(changing == extreme) < 0.5:
            values = np.where(values == extreme, np.nan, values)
    if np.isnan(values).all():
        return 0.0, 0.0, 0.0
    lower, upper = np.nanquantile(values, BULK, method="nearest")
    reach = FENCE * (upper - lower)
    inliers = values[:, ((values >= lower - reach) & (values <= upper + reach)).any(axis=0)]
    low, middle, high = np.nanquantile(inliers, [TAIL, 0.5, 1 - TAIL], method="nearest")
    slack = TAIL_WIDTH * (high - low)
    near = everything[(everything >= low - slack) & (everything <= high + slack)]
    return float(near.min()), float(middle), float(near.max())


def _noise(frame: Pixels, other: Pixels, stride: int) -> float:
    """Return the noise's deviation, from a 2x2 checkerboard filter on the frame difference."""
    halves = np.s_[1::stride], np.s_[:-1:stride]
    with np.errstate(invalid="ignore"):
        a, b, c, d = (
            np.subtract(frame[rows, columns], other[rows, columns], dtype=np.float64)
            for rows in halves
            for columns in halves
        )
        checker = np.abs(a - b - c + d)
    smaller = np.sort(checker[np.isfinite(checker)])
    smaller = smaller[: len(smaller) // 2]
    return float(smaller.mean()) / CHECKER_MEAN if smaller.size else 0.0


def _storable(values: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Return the nearest values that this type holds."""
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    nearest = values if dtype.kind == "f" else np.rint(values)
    return np.asarray(nearest.clip(float(limits.min), float(limits.max)), dtype)
