"""How an image is lit against a reference: exposure, white balance, lamps and clouds.

The light is a smooth gain and a smooth tint. A plane serves unless a curved field fits clearly
better, because a curved field would also bend to soft shadows and take them into the background.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from rpca_video.background.grid import FIT_PIXELS, PROBES, Image, lattice, medoid
from rpca_video.compute.jit import brief_kernel, kernel
from rpca_video.compute.regression import INLIER_SHARE, robust_fit
from rpca_video.compute.sampling import thinned
from rpca_video.compute.statistics import median
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import PEDESTAL, Pixels

DEGREE = 5  # Of the curved field: enough for a pool of light a third of the view across.
PLANE_TERMS = 3
NEIGHBOUR = 0.04  # Of the view: how far apart the pixels are whose gains are compared.
USUAL_MISFIT = 5.0  # Levels. A point with a larger residual does not fit.
MIN_IMPROVEMENT = 0.08  # The share of the view that a curved field must explain beyond the plane.
DETAIL_SHARE = 0.4  # Detail shows if the step between neighbours is right to within this share.
MIN_DETAILED = 0.1  # The share of such pixels that is enough to find the gain from.
MAX_OFFSET = 40.0  # Levels by which haze or a camera's black level may lift the picture.
MIN_BEND = 0.12  # The range of gain over the view below which a curved field is not tried.
MIN_GAIN = 0.05  # The least gain, so that undoing it stays finite.
SATURATED = 245.0  # Levels. Brighter pixels no longer follow the light.

MIN_POINTS = 20
_PER_POINT = (
    *("indices", "points", "_places", "_reference", "_luma"),
    *("_basis", "_terms", "_pair_weight", "_pair_terms"),
)

# Legendre orders (down, across), the plane's first.
_ORDERS = np.array([(i, total - i) for total in range(DEGREE + 1) for i in range(total + 1)]).T
_FIELD_PLACES = _ORDERS[0] * (DEGREE + 1) + _ORDERS[1]


@dataclass(frozen=True)
class Illumination:
    """`fields` is (3, orders down, orders across): the gain, then the tints of Cb and Cr."""

    fields: Pixels
    offset: float  # Of luma, in levels.

    @property
    def gain(self) -> float:
        """The mean gain over the view."""
        return max(float(self.fields[0, 0, 0]), MIN_GAIN)


class _Probe(NamedTuple):
    """What `_probe` found at the points."""

    bright: Pixels
    detailed: Pixels
    usable: Pixels
    detailed_count: int
    usable_count: int


class IlluminationEstimator:
    """Measures, applies and undoes light, relative to one reference image."""

    def __init__(self, reference: Image) -> None:
        height, width = reference.shape[1:]
        self._down, self._across = (
            np.ascontiguousarray(legvander(np.linspace(-1, 1, size), DEGREE).T, np.float32)
            for size in (height, width)
        )
        rows, columns = lattice(height, width)
        turns = np.arange(len(rows)) * 2.0  # Radians; any step that is no simple part of a turn.
        near_rows = (
            np.rint(rows + NEIGHBOUR * height * np.sin(turns)).clip(0, height - 1).astype(int)
        )
        near_columns = (
            np.rint(columns + NEIGHBOUR * width * np.cos(turns)).clip(0, width - 1).astype(int)
        )
        self.indices = np.arange(len(rows))
        self.points = (np.arange(3)[:, None] * height + rows) * width + columns
        self._places = np.vstack([self.points, near_rows * width + near_columns])
        self._reference = reference.take(self._places)
        self._coloured = bool(self._reference[1:3].any())
        self._reference[::3] = np.maximum(self._reference[::3], 0) + PEDESTAL
        bright, near_bright = self._reference[::3]
        self._basis = self._down[_ORDERS[0]][:, rows] * self._across[_ORDERS[1]][:, columns]
        near_basis = (
            self._down[_ORDERS[0]][:, near_rows] * self._across[_ORDERS[1]][:, near_columns]
        )
        self._terms = np.ascontiguousarray(np.vstack([np.ones_like(bright), self._basis * bright]))
        self._pair_weight = np.minimum(bright, near_bright)
        self._pair_terms = np.ascontiguousarray((self._basis - near_basis)[1:] * self._pair_weight)
        self._luma = reference.take(self.points[0]) + np.float32(PEDESTAL)

    def within(self, seen: Pixels | None) -> IlluminationEstimator:
        """Return the estimator that reads only the points where a uint8 mask is not 0."""
        kept = np.flatnonzero(seen.take(self._places[::3]).all(axis=0)) if seen is not None else ()
        if len(kept) < MIN_POINTS:
            return self
        part = copy(self)
        for name in _PER_POINT:
            setattr(part, name, getattr(self, name).take(kept, axis=-1))
        return part

    def measure(self, image: Image) -> tuple[Illumination, Pixels]:
        """Return the image's light, and at `points` what else sets it apart from the reference."""
        seen = np.empty(self._places.shape, np.float32)
        detailed, usable = np.empty((2, len(self._luma)), np.bool_)
        counts = _probe(image.reshape(-1), self._places, self._reference, seen, detailed, usable)
        probe = _Probe(seen[0], detailed, usable, *counts)
        weights, misfit = self._fit_gain(probe, np.zeros(1 + PLANE_TERMS, np.float32))
        if misfit > 2 * MIN_IMPROVEMENT and len(detailed) > FIT_PIXELS * 0.8:
            # First from how the gain differs between neighbours. There an object is only an
            # outlier along its outline, so it cannot pull the field to its own brightness.
            curved = np.zeros(len(self._terms), np.float32)
            robust_fit(self._pair_terms, seen[3] * self._pair_weight, curved[2:])
            if np.ptp(curved[1 + PLANE_TERMS :] @ self._basis[PLANE_TERMS:]) > MIN_BEND:
                curved, curved_misfit = self._fit_gain(probe, curved)
                if misfit - curved_misfit > MIN_IMPROVEMENT:
                    weights = curved

        _subtract_illumination(seen, weights, self._basis, self._luma, self._reference)
        fields = np.zeros((3, (DEGREE + 1) ** 2), np.float32)
        count = len(weights) - 1
        fields[0, _FIELD_PLACES[:count]] = weights[1:]
        terms = self._terms[1:2] if count == PLANE_TERMS else self._terms[1:]
        for channel in (1, 2) if self._coloured else ():
            tint = np.zeros(len(terms), np.float32)
            robust_fit(terms, seen[channel], tint)
            fields[channel, _FIELD_PLACES[: len(tint)]] = tint
        return Illumination(fields.reshape(3, DEGREE + 1, -1), float(weights[0])), seen[:3]

    def _fit_gain(self, probe: _Probe, weights: Pixels) -> tuple[Pixels, float]:
        """Fit offset and gain, starting from the commonest gain that `weights` leaves over.

        Also returns the share of the points that do not fit, counted softly.
        """
        terms, bright = self._terms[: len(weights)], probe.bright
        gains = np.empty_like(bright)
        _compare_gains(terms, weights, bright, gains)
        if probe.detailed_count > MIN_DETAILED * len(gains):
            gains = gains[probe.detailed]
        gains.sort()
        weights[1] += _mode(gains)
        if INLIER_SHARE * len(bright) < probe.usable_count < len(bright):
            terms, bright = terms.compress(probe.usable, axis=1), bright[probe.usable]
        start = weights.copy()
        robust_fit(terms, bright.copy(), weights)
        if abs(weights[0]) > MAX_OFFSET:  # With no gain, an offset fits any plain object.
            weights = start
            robust_fit(terms[1:], bright.copy(), weights[1:])
        return weights, _compare_gains(
            self._terms, weights, probe.bright, np.empty_like(self._luma)
        )

    def apply(self, light: Illumination, image: Image) -> Image:
        """Return an image that is lit like the reference as it would be in `light`."""
        return self._change(image, light, undo=False)

    def undo(self, light: Illumination, image: Image) -> Image:
        """Return an image in `light` as it would be if it were lit like the reference."""
        return self._change(image, light, undo=True)

    def _change(self, image: Image, light: Illumination, *, undo: bool) -> Image:
        out = np.empty_like(image)
        _apply_illumination(image, light.fields, light.offset, self._down, self._across, undo, out)
        return out


@brief_kernel
def _probe(
    image: Pixels, places: Pixels, reference: Pixels, seen: Pixels, detailed: Pixels, usable: Pixels
) -> tuple[int, int]:
    """Write the points' brightness, Cb, Cr and step in gain to their neighbours into `seen`.

    Where the reference's detail shows, a point is no object, however plain and large.
    Returns how many points are detailed, and how many are usable: not saturated.
    """
    pedestal, details, usables = np.float32(PEDESTAL), 0, 0
    for i in range(len(detailed)):
        bright, usual, usual_near = image[places[0, i]] + pedestal, reference[0, i], reference[3, i]
        step = bright / usual - (image[places[3, i]] + pedestal) / usual_near
        seen[0, i], seen[3, i] = bright, step
        seen[1, i], seen[2, i] = image[places[1, i]], image[places[2, i]]
        detailed[i] = abs(step) < DETAIL_SHARE * abs(usual / usual_near - 1) * bright / usual
        usable[i] = max(bright, usual) < SATURATED + PEDESTAL
        details, usables = details + detailed[i], usables + usable[i]
    return details, usables


@brief_kernel
def _compare_gains(terms: Pixels, weights: Pixels, bright: Pixels, gains: Pixels) -> float:
    """Write the gains that `weights` leaves over; return the soft share of points that misfit."""
    misfit = 0.0
    for i in range(len(bright)):
        rest = bright[i]
        for k in range(len(weights)):
            rest -= weights[k] * terms[k, i]
        gains[i] = rest / terms[1, i]
        misfit += rest * rest / (rest * rest + USUAL_MISFIT**2)
    return misfit / len(bright)


@brief_kernel
def _mode(ordered: Pixels) -> float:
    """Return the middle of the narrowest stretch that holds `INLIER_SHARE` of the values."""
    span, best = int(INLIER_SHARE * len(ordered)), 0
    for i in range(len(ordered) - span):
        if ordered[i + span] - ordered[i] < ordered[best + span] - ordered[best]:
            best = i
    return float(ordered[best + span // 2])


@brief_kernel
def _subtract_illumination(
    seen: Pixels, weights: Pixels, basis: Pixels, luma: Pixels, usual: Pixels
) -> None:
    """Undo offset and gain in the first three rows of `seen`, and subtract the reference."""
    for i in range(len(luma)):
        gain = np.float32(0)
        for k in range(1, len(weights)):
            gain += weights[k] * basis[k - 1, i]
        gain = max(gain, np.float32(MIN_GAIN))
        seen[0, i] = (seen[0, i] - weights[0]) / gain - luma[i]
        seen[1, i], seen[2, i] = seen[1, i] / gain - usual[1, i], seen[2, i] / gain - usual[2, i]


@kernel
def _apply_illumination(
    image: Image,
    fields: Pixels,
    offset: float,
    down: Pixels,
    across: Pixels,
    undo: bool,
    out: Image,
) -> None:
    """Undoing has the same form as applying, with the gain inverted and the rest negated."""
    _, height, width = image.shape
    pedestal, shift = np.float32(PEDESTAL), np.float32(offset - PEDESTAL)
    before, after, sign = (-shift, -pedestal, -1) if undo else (pedestal, shift, 1)
    row, zero = np.empty((3, DEGREE + 1), np.float32), np.float32(0)
    for y in range(height):
        for channel in range(3):
            for j in range(DEGREE + 1):
                weight = np.float32(0)
                for i in range(DEGREE + 1):
                    weight += fields[channel, i, j] * down[i, y]
                row[channel, j] = sign * weight if channel else weight
        for x in range(width):
            gain = blue = red = np.float32(0)
            for j in range(DEGREE + 1):
                gain += row[0, j] * across[j, x]
                blue += row[1, j] * across[j, x]
                red += row[2, j] * across[j, x]
            gain = np.float32(1) / max(gain, np.float32(MIN_GAIN)) if undo else max(gain, zero)
            bright = image[0, y, x] + before
            out[0, y, x] = bright * gain + after
            out[1, y, x] = (image[1, y, x] + blue * bright) * gain
            out[2, y, x] = (image[2, y, x] + red * bright) * gain


def normalise_illumination(
    images: Image, trusted: Image, seen: Sequence[Pixels | None]
) -> list[float]:
    """Give all the images the typical one's light, in place; return the gains undone."""

    def relight(estimator: IlluminationEstimator, image: Image) -> float:
        light, _ = estimator.measure(image)
        image[...] = estimator.undo(light, image)
        return light.gain

    probes = trusted[thinned(len(trusted), PROBES)].copy()
    parallel_map(partial(relight, IlluminationEstimator(medoid(trusted))), probes)
    # The median has fewer objects in it than any one image.
    estimator = IlluminationEstimator(median(probes))
    return parallel_map(lambda i: relight(estimator.within(seen[i]), images[i]), range(len(seen)))
