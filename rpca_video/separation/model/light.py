"""How an image is lit against a reference: exposure, white balance, lamps and clouds.

The light is a smooth gain and a smooth tint. A plane serves unless a curved field fits clearly
better, because a curved field would also bend to soft shadows and take them into the background.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.separation.model.grid import PEDESTAL, Image
from rpca_video.separation.model.regression import INLIER_SHARE, robust_fit

FIT_PIXELS = 800  # Twenty weights are known far better than the noise from this many.
DEGREE = 5  # Of the curved field: enough for a pool of light a third of the view across.
PLANE_TERMS = 3
NEIGHBOUR = 0.04  # Of the view: how far apart the pixels are whose gains are compared.
USUAL_MISFIT = 5.0  # Levels. A point with a larger residual does not fit.
MIN_IMPROVEMENT = 0.08  # The share of the view that a curved field must explain beyond the plane.
DETAIL_SHARE = 0.4  # Detail shows if the step between neighbours is right to within this share.
MIN_DETAILED = 0.1  # The share of such pixels that is enough to find the gain from.
MAX_OFFSET = 40.0  # Levels by which haze or a camera's black level may lift the picture.
MIN_BEND = 0.12  # The range of gain over the view below which a curved field is not tried.
MIN_LIGHT = 0.05  # The least gain, so that undoing it stays finite.
SATURATED = 245.0  # Levels. Brighter pixels no longer follow the light.

# Legendre orders (down, across), the plane's first.
_ORDERS = np.array([(i, total - i) for total in range(DEGREE + 1) for i in range(total + 1)]).T


@dataclass(frozen=True)
class Light:
    """`fields` is (3, orders down, orders across): the gain, then the tints of Cb and Cr."""

    fields: Pixels
    offset: float  # Of luma, in levels.

    @property
    def gain(self) -> float:
        """The mean gain over the view."""
        return max(float(self.fields[0, 0, 0]), MIN_LIGHT)


def lattice(height: int, width: int) -> tuple[Pixels, Pixels]:
    """Return rows and columns that cover the view evenly and lock on to no pattern in it."""
    steps = np.arange(min(FIT_PIXELS, height * width))
    return steps * height // len(steps), (steps * (math.sqrt(5) - 1) / 2 % 1 * width).astype(int)


class LightMeter:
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
        self.points = (np.arange(3)[:, None] * height + rows) * width + columns
        self._near = near_rows * width + near_columns

        self._reference = reference.take(self.points)
        self._bright = np.maximum(self._reference[0], 0) + PEDESTAL
        self._near_bright = np.maximum(reference.take(self._near), 0) + PEDESTAL
        self._basis = self._down[_ORDERS[0]][:, rows] * self._across[_ORDERS[1]][:, columns]
        near_basis = (
            self._down[_ORDERS[0]][:, near_rows] * self._across[_ORDERS[1]][:, near_columns]
        )
        self._terms = np.ascontiguousarray(
            np.vstack([np.ones_like(self._bright), self._basis * self._bright])
        )
        self._detail = DETAIL_SHARE * np.abs(self._bright / self._near_bright - 1)
        self._pair_weight = np.minimum(self._bright, self._near_bright)
        self._pair_terms = np.ascontiguousarray((self._basis - near_basis)[1:] * self._pair_weight)

    def measure(self, image: Image) -> tuple[Light, Pixels]:
        """Return the image's light, and its values at `points` with that light undone."""
        seen = image.take(self.points)
        bright = seen[0] + PEDESTAL
        ratio = bright / self._bright
        steps = ratio - (image.take(self._near) + PEDESTAL) / self._near_bright
        # Where the reference's detail shows, the pixel is no object, however plain and large.
        detailed = np.abs(steps) < self._detail * ratio
        weights = self._fit_gain(bright, detailed, np.zeros(1 + PLANE_TERMS, np.float32))
        misfit = _misfit(self._terms, weights, bright)
        if misfit > 2 * MIN_IMPROVEMENT and len(bright) == FIT_PIXELS:
            # First from how the gain differs between neighbours. There an object is only an
            # outlier along its outline, so it cannot pull the field to its own brightness.
            curved = np.zeros(len(self._terms), np.float32)
            robust_fit(self._pair_terms, steps * self._pair_weight, curved[2:])
            if np.ptp(curved[1 + PLANE_TERMS :] @ self._basis[PLANE_TERMS:]) > MIN_BEND:
                curved = self._fit_gain(bright, detailed, curved)
                if misfit - _misfit(self._terms, curved, bright) > MIN_IMPROVEMENT:
                    weights = curved

        count = len(weights) - 1
        gain = np.maximum(weights[1:] @ self._basis[:count], MIN_LIGHT)
        seen[0] = (bright - weights[0]) / gain - PEDESTAL
        seen[1:] /= gain
        fields = np.zeros((3, DEGREE + 1, DEGREE + 1), np.float32)
        fields[0, *_ORDERS[:, :count]] = weights[1:]
        if self._reference[1:].any():
            terms = self._terms[1:2] if count == PLANE_TERMS else self._terms[1:]
            for channel in (1, 2):
                tint = np.zeros(len(terms), np.float32)
                robust_fit(terms, seen[channel] - self._reference[channel], tint)
                seen[channel] -= tint @ terms
                fields[channel, *_ORDERS[:, : len(tint)]] = tint
        return Light(fields, float(weights[0])), seen

    def _fit_gain(self, bright: Pixels, detailed: Pixels, weights: Pixels) -> Pixels:
        """Fit offset and gain, starting from the commonest gain that `weights` leaves over."""
        terms = self._terms[: len(weights)]
        gains = (bright - weights @ terms) / terms[1]
        if np.count_nonzero(detailed) > MIN_DETAILED * len(gains):
            gains = gains[detailed]
        gains.sort()
        span = int(INLIER_SHARE * len(gains))
        weights[1] += gains[(gains[span:] - gains[: len(gains) - span]).argmin() + span // 2]
        usable = np.maximum(bright, self._bright) < SATURATED + PEDESTAL
        if INLIER_SHARE * len(bright) < np.count_nonzero(usable) < len(bright):
            terms, bright = terms.compress(usable, axis=1), bright[usable]
        start = weights.copy()
        robust_fit(terms, bright, weights)
        if abs(weights[0]) > MAX_OFFSET:  # With no gain, an offset fits any plain object.
            weights = start
            robust_fit(terms[1:], bright, weights[1:])
        return weights

    def apply(self, light: Light, image: Image) -> None:
        """Put an image that is lit like the reference into `light`, in place."""
        _change_light(image, light.fields, light.offset, self._down, self._across, False)

    def undo(self, light: Light, image: Image) -> None:
        """Make an image in `light` look lit like the reference, in place."""
        _change_light(image, light.fields, light.offset, self._down, self._across, True)


def _misfit(terms: Pixels, weights: Pixels, bright: Pixels) -> float:
    """Return the share of the points that do not fit, counted softly."""
    squares = np.square(bright - weights @ terms[: len(weights)])
    return float((squares / (squares + USUAL_MISFIT**2)).sum()) / len(squares)


@kernel
def _change_light(
    image: Image, fields: Pixels, offset: float, down: Pixels, across: Pixels, undo: bool
) -> None:
    _, height, width = image.shape
    values = np.empty((3, width), np.float32)
    pedestal, shift = np.float32(PEDESTAL), np.float32(offset - PEDESTAL)
    for y in range(height):
        for channel in range(3):
            field = values[channel]
            field[:] = 0
            for j in range(DEGREE + 1):
                weight = np.float32(0)
                for i in range(DEGREE + 1):
                    weight += fields[channel, i, j] * down[i, y]
                if weight != 0:
                    for x in range(width):
                        field[x] += weight * across[j, x]
        gain, luma = values[0], image[0, y]
        for x in range(width):
            gain[x] = max(gain[x], np.float32(MIN_LIGHT))
        if undo:
            for x in range(width):
                luma[x] = (luma[x] - shift) / gain[x] - pedestal
        for channel in (1, 2):
            chroma, tint = image[channel, y], values[channel]
            if undo:
                for x in range(width):
                    chroma[x] = chroma[x] / gain[x] - tint[x] * (luma[x] + pedestal)
            else:
                for x in range(width):
                    chroma[x] = (chroma[x] + tint[x] * (luma[x] + pedestal)) * gain[x]
        if not undo:
            for x in range(width):
                luma[x] = (luma[x] + pedestal) * gain[x] + shift
