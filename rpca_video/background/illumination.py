"""How an image is lit against a reference: exposure, white balance, lamps and clouds.

The light is a smooth gain and a smooth tint. A plane serves unless a curved field fits clearly
better, because a curved field would also bend to soft shadows and take them into the background.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from rpca_video.background.grid import FIT_PIXELS, PROBES, Image, lattice, medoid
from rpca_video.compute.jit import kernel
from rpca_video.compute.regression import INLIER_SHARE, keep_columns, robust_fit, subtract_terms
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
GAIN_STEPS = 2048  # In a gain of 1, for the start of a fit. Gains of up to 16 then fit in 16 bits.

# Legendre orders (down, across), the plane's first.
_ORDERS = np.array(
    [(i, total - i) for total in range(DEGREE + 1) for i in range(total + 1)]
).T.copy()


@dataclass(frozen=True)
class Illumination:
    """`fields` is (3, orders down, orders across): the gain, then the tints of Cb and Cr."""

    fields: Pixels
    offset: float  # Of luma, in levels.

    @property
    def gain(self) -> float:
        """The mean gain over the view."""
        return max(float(self.fields[0, 0, 0]), MIN_GAIN)


class _Points(NamedTuple):
    """What is known of the points at which light is measured. They are each array's last axis."""

    indices: Pixels  # Among all the points.
    places: Pixels  # Flat indices into an image: of Y, Cb and Cr, and of a neighbour's Y.
    reference: Pixels  # The reference's values there, with a pedestal under brightness.
    luma: Pixels  # Its first row, but not cut off at black.
    basis: Pixels  # The fields of each order.
    terms: Pixels  # Ones for the offset, and then those fields times the reference's brightness.
    pair_weights: Pixels  # For the step in gain to the neighbour,
    pair_terms: Pixels  # and the step that each field would make.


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
        self.rows, self.columns = rows, columns
        own = (np.arange(3)[:, None] * height + rows) * width + columns
        places = np.vstack([own, near_rows * width + near_columns])
        values = reference.take(places)
        luma, self._coloured = values[0] + np.float32(PEDESTAL), bool(values[1:3].any())
        values[::3] = np.maximum(values[::3], 0) + PEDESTAL
        basis, near_basis = (
            self._down[_ORDERS[0]][:, y] * self._across[_ORDERS[1]][:, x]
            for y, x in ((rows, columns), (near_rows, near_columns))
        )
        terms, pair_weights = np.vstack([np.ones_like(luma), basis * values[0]]), values[::3].min(0)
        arrays = basis, terms, pair_weights, (basis - near_basis)[1:] * pair_weights
        self._points = _Points(
            np.arange(len(rows)), places, values, luma, *map(np.ascontiguousarray, arrays)
        )

    def measure(self, image: Image, seen: Pixels | None = None) -> tuple[Illumination, Pixels]:
        """Return the image's light, and what else sets it apart from the reference at the points.

        That is (3, points), and NaN where the uint8 mask `seen` is 0.
        """
        points = self._points
        if seen is not None:
            kept = np.flatnonzero(seen.take(points.places[::3]).all(axis=0))
            if len(kept) >= MIN_POINTS:
                points = _Points(*(each.take(kept, axis=-1) for each in points))
        fields, offset, rest = _measure(image.reshape(-1), points, len(self.rows), self._coloured)
        return Illumination(fields, offset), rest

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


@kernel
def _measure(
    image: Pixels, points: _Points, total: int, coloured: bool
) -> tuple[Pixels, float, Pixels]:
    seen, detailed, usable = _probe(image, points.places, points.reference)
    terms, basis, count = points.terms, points.basis, len(detailed)
    weights = np.zeros(1 + PLANE_TERMS, np.float32)
    misfit = _fit_gain(terms, seen[0], detailed, usable, weights)
    if misfit > 2 * MIN_IMPROVEMENT and count > FIT_PIXELS * 0.8:
        # First from how the gain differs between neighbours. There an object is only an
        # outlier along its outline, so it cannot pull the field to its own brightness.
        curved, bends = np.zeros(len(terms), np.float32), np.zeros(count, np.float32)
        for i in range(count):
            seen[3, i] *= points.pair_weights[i]
        robust_fit(points.pair_terms, seen[3], curved[2:])
        subtract_terms(basis[PLANE_TERMS:], curved[1 + PLANE_TERMS :], bends)
        low = high = bends[0]
        for bend in bends:
            low, high = min(low, bend), max(high, bend)
        if high - low > MIN_BEND and (
            misfit - _fit_gain(terms, seen[0], detailed, usable, curved) > MIN_IMPROVEMENT
        ):
            weights = curved
    _subtract_illumination(seen, weights, basis, points.luma, points.reference)
    fields, rest = (
        np.zeros((3, DEGREE + 1, DEGREE + 1), np.float32),
        np.empty((3, total), np.float32),
    )
    for channel in range(3):
        own = weights[1:]
        if channel:
            own = np.zeros(len(own) if len(own) > PLANE_TERMS else 1, np.float32)
            if coloured:
                robust_fit(terms[1 : 1 + len(own)], seen[channel], own)
        for k in range(len(own)):
            fields[channel, _ORDERS[0, k], _ORDERS[1, k]] = own[k]
        for i in range(total):
            rest[channel, i] = np.nan
        for i in range(count):
            rest[channel, points.indices[i]] = seen[channel, i]
    return fields, float(weights[0]), rest


@kernel
def _probe(image: Pixels, places: Pixels, reference: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """Return the points' brightness, Cb, Cr and step in gain to their neighbours.

    Then where the reference's detail shows, so that a point is no object however plain and large,
    and where a point is usable: not saturated.
    """
    pedestal, count = np.float32(PEDESTAL), places.shape[1]
    seen, flags = np.empty(places.shape, np.float32), np.empty((2, count), np.bool_)
    for i in range(count):
        bright, usual, usual_near = image[places[0, i]] + pedestal, reference[0, i], reference[3, i]
        step = bright / usual - (image[places[3, i]] + pedestal) / usual_near
        seen[0, i], seen[3, i] = bright, step
        seen[1, i], seen[2, i] = image[places[1, i]], image[places[2, i]]
        flags[0, i] = abs(step) < DETAIL_SHARE * abs(usual / usual_near - 1) * bright / usual
        flags[1, i] = max(bright, usual) < SATURATED + PEDESTAL
    return seen, flags[0], flags[1]


@kernel
def _fit_gain(
    terms: Pixels, bright: Pixels, detailed: Pixels, usable: Pixels, weights: Pixels
) -> float:
    """Fit offset and gain in place, starting from the commonest gain that `weights` leaves over.

    Returns the share of the points that do not fit, counted softly.
    """
    terms, rest = terms[: len(weights)], bright.copy()
    subtract_terms(terms, weights, rest)
    for i in range(len(rest)):
        rest[i] /= terms[1, i]
    weights[1] += _mode(keep_columns(rest.reshape(1, -1), detailed, MIN_DETAILED)[0])
    own_terms = keep_columns(terms, usable, INLIER_SHARE)
    target, start = keep_columns(bright.reshape(1, -1), usable, INLIER_SHARE)[0], weights.copy()
    robust_fit(own_terms, target.copy(), weights)
    if abs(weights[0]) > MAX_OFFSET:  # With no gain, an offset fits any plain object.
        for k in range(len(weights)):
            weights[k] = start[k]
        robust_fit(own_terms[1:], target.copy(), weights[1:])
    rest, misfit = bright.copy(), np.float32(0)
    subtract_terms(terms, weights, rest)
    for i in range(len(rest)):
        misfit += rest[i] * rest[i] / (rest[i] * rest[i] + np.float32(USUAL_MISFIT**2))
    return float(misfit) / len(rest)


@kernel
def _mode(gains: Pixels) -> float:
    """Return the middle of the narrowest stretch that holds `INLIER_SHARE` of the gains.

    They are put in order by a radix sort on 16 bits, as Numba's own sort would take most of a fit.
    """
    keys, spare = np.empty(len(gains), np.uint16), np.empty(len(gains), np.uint16)
    for i in range(len(gains)):
        keys[i] = np.int32(min(max(gains[i] * GAIN_STEPS + 2**15 + 0.5, 0), 2**16 - 1))
    for shift in (0, 8):
        starts = np.zeros(257, np.uint32)
        for key in keys:
            starts[np.uint8(key >> shift) + 1] += 1
        for digit in range(256):
            starts[digit + 1] += starts[digit]
        for key in keys:
            spare[starts[np.uint8(key >> shift)]] = key
            starts[np.uint8(key >> shift)] += 1
        keys, spare = spare, keys
    span, best = int(INLIER_SHARE * len(keys)), 0
    for i in range(len(keys) - span):
        if keys[i + span] - keys[i] < keys[best + span] - keys[best]:
            best = i
    return (float(keys[best + span // 2]) - 2**15) / GAIN_STEPS


@kernel
def _subtract_illumination(
    seen: Pixels, weights: Pixels, basis: Pixels, luma: Pixels, usual: Pixels
) -> None:
    """Undo offset and gain in the first three rows of `seen`, and subtract the reference."""
    negated, offset = np.zeros(len(luma), np.float32), weights[0]
    subtract_terms(basis[: len(weights) - 1], weights[1:], negated)
    for i in range(len(luma)):
        gain = max(-negated[i], np.float32(MIN_GAIN))
        seen[0, i] = (seen[0, i] - offset) / gain - luma[i]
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

    def relight(
        estimator: IlluminationEstimator, image: Image, seen: Pixels | None = None
    ) -> float:
        light, _ = estimator.measure(image, seen)
        image[...] = estimator.undo(light, image)
        return light.gain

    probes = trusted[thinned(len(trusted), PROBES)].copy()
    parallel_map(partial(relight, IlluminationEstimator(medoid(trusted))), probes)
    # The median has fewer objects in it than any one image.
    estimator = IlluminationEstimator(median(probes))
    return parallel_map(lambda i: relight(estimator, images[i], seen[i]), range(len(seen)))
