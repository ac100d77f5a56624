"""Per-pixel inpainting weights for smoothness and for each guide, from their local fit.

A weight is a strength divided by a local mean square, in levels from 0 to 255. So the background
fills what it explains, a neighbouring frame fills what stands still, and smoothness the rest.
The strengths were fitted together on scattered and block losses in indoor and traffic footage.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Mask, Pixels
from rpca_video.missing.penalty import ACROSS, DOWN, LAPLACIAN, VALUE


class Strength(NamedTuple):
    """How much it counts that the values, first differences and Laplacians of two images agree."""

    value: float
    difference: float
    laplacian: float


SMOOTHNESS = Strength(0.0, 0.3, 0.3)
BACKGROUND = Strength(0.125, 0.3, 0.13)  # Little value: its detail outlasts shadows and light.
NEIGHBOUR = Strength(2.0, 0.4, 0.3)
GUESSED = 0.1  # The share of its value's strength that is left where a guide was itself filled.
VALUE_NOISE, DETAIL_NOISE = 10.0, 4.0  # Squared levels. A closer fit than this is chance.
EDGE_NOISE = 2.0  # Squared levels. Smaller steps show no direction.
# A filled pixel's weight, relative to an observed one's. It agrees with whatever filled it, so it
# should count only deep inside a hole.
FILLED_WEIGHT = 0.0005
# The share of observed pixels nearby at which smoothness counts half. Flat surroundings say little
# about the inside of a hole, and would blur the detail that a guide has there.
HALF_OBSERVED = 0.2
CELL = 2  # Pixels. The weights are smooth, so they are worked out for cells of this side.
WINDOW_SCALE = 1.3  # Cells, over which the window falls to 1/e. Its tail spans a lost block.
TAPS = 13  # Cells across that window: enough to see out of a codec's block.
EDGE_SIGMA = 1.1  # Cells: the deviation of the window in which an edge's direction is measured.


class WeightEstimator:
    """Weighs the guides for one brightness image, whose missing pixels hold a first guess."""

    def __init__(self, image: Pixels, missing: Mask) -> None:
        self._image = image
        self._confidence = np.maximum(~missing, np.float32(FILLED_WEIGHT))
        self._taps = np.exp(-np.abs(np.arange(TAPS, dtype=np.float32) - TAPS // 2) / WINDOW_SCALE)
        self._coverage = self._window_sum(_to_cells(self._confidence))

    def smoothness(self) -> Pixels:
        """Return weights on the image itself, which smooth it along its edges more than across."""
        squares = _cell_squares(self._image, self._confidence, (ACROSS, DOWN, LAPLACIAN))
        across, down = (
            cv2.GaussianBlur(each, (0, 0), EDGE_SIGMA) + EDGE_NOISE for each in squares[:2]
        )
        observed = self._coverage / (self._coverage + HALF_OBSERVED * self._taps.sum() ** 2)
        steps = SMOOTHNESS.difference * observed * (across + down) / 2
        laplacian = SMOOTHNESS.laplacian * observed / self._roughness(squares[2])
        return self._to_pixels(
            np.zeros_like(laplacian), steps / across**2, steps / down**2, laplacian
        )

    def similarity(self, guide: Pixels, strength: Strength, guessed: Mask | None) -> Pixels:
        """Return weights on the image's difference from a guide."""
        values, bends = _cell_squares(self._image - guide, self._confidence, (VALUE, LAPLACIAN))
        value = strength.value / (self._window_sum(values) / self._coverage + VALUE_NOISE)
        detail = 1 / self._roughness(bends)
        step = strength.difference * detail
        weights = self._to_pixels(value, step, step, strength.laplacian * detail)
        if guessed is not None:
            weights[VALUE] *= np.maximum(~guessed, np.float32(GUESSED))
        return weights

    def _roughness(self, bends: Pixels) -> Pixels:
        """A quarter of the Laplacian's square is of the size of a step's square."""
        return np.asarray(self._window_sum(bends) / (4 * self._coverage) + DETAIL_NOISE)

    def _window_sum(self, cells: Pixels) -> Pixels:
        return np.asarray(cv2.sepFilter2D(cells, -1, self._taps, self._taps))

    def _to_pixels(self, value: Pixels, across: Pixels, down: Pixels, laplacian: Pixels) -> Pixels:
        weights = np.empty((4, *self._image.shape), np.float32)
        for term, cells in ((VALUE, value), (ACROSS, across), (DOWN, down), (LAPLACIAN, laplacian)):
            _repeat_cells(cells, weights[term])
        return weights


def _to_cells(image: Pixels) -> Pixels:
    height, width = image.shape
    if height % CELL or width % CELL:
        image = cv2.copyMakeBorder(image, 0, -height % CELL, 0, -width % CELL, cv2.BORDER_REPLICATE)
    size = image.shape[1] // CELL, image.shape[0] // CELL
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


@kernel
def _cell_squares(image: Pixels, confidence: Pixels, terms: tuple[int, ...]) -> Pixels:
    """Return each cell's mean square of these terms; but for steps, times the confidence."""
    height, width = image.shape
    rows, columns = -(-height // CELL), -(-width // CELL)
    out = np.empty((len(terms), rows, columns), np.float32)
    wide, sums = np.empty(width + 2, np.float32), np.zeros((len(terms), width + 1), np.float32)
    for row in range(rows * CELL):
        y = min(row, height - 1)
        up, down = y - 1 if y else min(1, height - 1), y + 1 if y + 1 < height else max(y - 1, 0)
        for x in range(width):
            wide[x + 1] = image[y, x]
        wide[0], wide[-1] = wide[min(2, width)], wide[max(width - 1, 1)]
        for k, term in enumerate(terms):
            for x in range(width):
                own = wide[x + 1]
                if term == LAPLACIAN:
                    own = (
                        wide[x] + wide[x + 2] + image[up, x] + image[down, x] - np.float32(4) * own
                    )
                elif term != VALUE:
                    own -= wide[x + 2] if term == ACROSS else image[down, x]
                weight = np.float32(1) if term in (ACROSS, DOWN) else confidence[y, x]
                sums[k, x] += weight * own * own
            if row % CELL:
                sums[k, width] = sums[k, width - 1]
                for x in range(columns):
                    out[k, row // CELL, x] = np.float32(0.25) * (
                        sums[k, 2 * x] + sums[k, 2 * x + 1]
                    )
                for x in range(width):
                    sums[k, x] = 0
    return out


@kernel
def _repeat_cells(cells: Pixels, out: Pixels) -> None:
    height, width = out.shape
    for y in range(height):
        line, source = out[y], cells[y // CELL]
        for x in range(width // CELL):
            for offset in range(CELL):
                line[x * CELL + offset] = source[x]
        line[-1] = source[-1]
