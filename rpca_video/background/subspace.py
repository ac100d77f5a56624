"""The low-rank background: a mean and learned components, under a smooth light."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.illumination import IlluminationEstimator
from rpca_video.compute.jit import brief_kernel, kernel
from rpca_video.compute.regression import robust_fit
from rpca_video.compute.statistics import principal_components
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import PEDESTAL, Pixels
from rpca_video.options import SolverOptions
from rpca_video.solvers import Decomposition, solve

RANGE_MARGIN = 0.5  # A component's weight may leave its learned range by this share of it.

THUMBNAIL_PIXELS = 600  # Light changes over large areas, so the solver needs no more.
LAMBDA_FACTOR = 2.5  # Few outliers are left by now, and a lamp in one corner must not be one.
MAX_RANK = 6  # Of the components: a few lamps and the sky. Each costs a pass over every frame.
MIN_COMPONENT = 0.5  # Levels, root mean square; a weaker component would change no pixel.
SAMPLES_PER_COMPONENT = 4  # With fewer, components would learn the objects by heart.
TOLERANCE = 1e-4  # Of the solver: far below a grey level.
FILL_CELLS = 2.0  # Of a thumbnail, over which the light on a hidden place is averaged.


class Subspace:
    """Fits backgrounds to images, ignoring whatever stands in front."""

    def __init__(self, mean: Image, components: Image, coefficients: Pixels, noise: Image) -> None:
        """`coefficients` is (samples, components): the weights in its sample."""
        self.mean, self.components, self._coefficients = mean, components, coefficients
        self._noise = noise
        self._illumination = IlluminationEstimator(mean)
        points = self._illumination.points
        self._precision = noise.reshape(2, -1)[:, points[0]][[0, 1, 1]] ** -0.5
        terms = [(component.take(points) * self._precision).ravel() for component in components]
        self._terms = np.array(terms, np.float32).reshape(len(components), points.size)
        self._sample_points = coefficients @ self._terms
        margin = RANGE_MARGIN * np.ptp(coefficients, axis=0)
        self._range = coefficients.min(axis=0) - margin, coefficients.max(axis=0) + margin

    @property
    def rank(self) -> int:
        """How many learned pictures span it: the mean and the components."""
        return 1 + len(self.components)

    def fit(self, image: Image) -> tuple[Image, float]:
        """Return the image's background, and its brightness relative to the mean's."""
        illumination, rest = self._illumination.measure(image)
        weights = self._coefficients[0].copy()
        if len(weights):
            target = (rest * self._precision).ravel()
            weights[:] = self._coefficients[_nearest(self._sample_points, target)]
            robust_fit(self._terms, target, weights)
            weights = weights.clip(*self._range)  # Far outside all that was seen is an object.
        return self._illumination.apply(illumination, self._combine(weights)), illumination.gain

    def with_mean(self, mean: Image) -> Subspace:
        """Return a copy with another mean."""
        return Subspace(mean, self.components, self._coefficients, self._noise)

    def usual(self) -> Image:
        """Return the background as it usually was."""
        return self._combine(np.quantile(self._coefficients, 0.5, axis=0, method="nearest"))

    def _combine(self, weights: Pixels) -> Image:
        if not len(weights):
            return self.mean
        out = np.empty_like(self.mean)
        rows = -1, out.shape[2]
        components = self.components.reshape(len(weights), *rows)
        _add_components(self.mean.reshape(rows), components, weights, out.reshape(rows))
        return out


@brief_kernel
def _nearest(candidates: Pixels, target: Pixels) -> int:
    """Return the row closest to `target`, by a distance that saturates for outliers."""
    best, least = 0, np.inf
    for row in range(len(candidates)):
        total = np.float32(0)
        for i in range(len(target)):
            total += np.sqrt(abs(candidates[row, i] - target[i]))
        if total < least:
            best, least = row, float(total)
    return best


@kernel
def _add_components(mean: Pixels, components: Pixels, weights: Pixels, out: Pixels) -> None:
    for y in range(len(out)):
        for x in range(out.shape[1]):
            out[y, x] = mean[y, x]
        for k in range(len(weights)):
            weight = weights[k]
            for x in range(out.shape[1]):
                out[y, x] += weight * components[k, y, x]


@dataclass(frozen=True)
class Components:
    """Each sample's residual from the mean is about its row of `coefficients` times `images`."""

    images: Image  # (components, 3, height, width)
    coefficients: Pixels  # (samples, components), with orthonormal columns.
    residuals: Image  # (samples, 3, height, width), with the hidden pixels filled in.
    decomposition: Decomposition


def learn_components(
    images: Image, mean: Image, hidden: Pixels, solver: SolverOptions, gains: list[float] | None
) -> Components:
    """Find how the background varies where it is not `hidden`, by principal component pursuit.

    With `gains`, the first component follows them, however little of the view it changes.
    """
    count, residuals = len(images), np.empty_like(images)
    thumbnails = parallel_map(
        lambda i: _residual(images[i], mean, hidden[i], residuals[i]), range(count)
    )
    matrix = np.array(thumbnails).reshape(count, -1).T
    lam = solver.lam or LAMBDA_FACTOR / max(matrix.shape) ** 0.5
    parts = solve(matrix, "alm", SolverOptions(lam, None, solver.tol or TOLERANCE, solver.max_iter))
    energies, coefficients = principal_components(parts.low_rank.astype(np.float64).T)
    strong = int(np.count_nonzero(energies > MIN_COMPONENT**2 * matrix.size / 3))
    rank = min(strong, MAX_RANK, count // SAMPLES_PER_COMPONENT)
    if solver.rank is not None:
        rank = solver.rank - 1  # The mean is one.
    if gains is not None:
        first = np.subtract(gains, np.mean(gains))
        coefficients = np.linalg.qr(np.column_stack([first, coefficients]))[0]
        rank += solver.rank is None
    coefficients = np.ascontiguousarray(coefficients[:, :rank], np.float32)
    components = (coefficients.T @ residuals.reshape(count, -1)).reshape(-1, *mean.shape)
    return Components(components, coefficients, residuals, parts)


def _residual(image: Image, mean: Image, hidden: Pixels, out: Image) -> Image:
    """Overwrite `out` with the image's difference from the mean, and return a thumbnail of that.

    Where it is hidden, the light is taken to have changed as it did round about.
    """
    height, width = hidden.shape
    cell = max(1, round((height * width / THUMBNAIL_PIXELS) ** 0.5))
    sums = np.zeros((5, -(-height // cell), -(-width // cell)), np.float32)
    out[...] = image
    _subtract_and_pool(out, mean, hidden, cell, sums)
    change, light = (cv2.GaussianBlur(plane, (0, 0), FILL_CELLS) for plane in (sums[0], sums[3]))
    gain = cv2.resize(change / (light + 0.05 * light.max() + 1e-6), None, fx=cell, fy=cell)
    _fill_hidden(out, mean, hidden, gain)
    return np.asarray(sums[:3] / (sums[4] + 0.2 * cell**2))


@kernel
def _subtract_and_pool(image: Image, mean: Image, hidden: Pixels, cell: int, sums: Image) -> None:
    """Add up, over each cell's visible pixels: three differences, the brightness and a count."""
    height, width = hidden.shape
    columns = np.zeros((5, width), np.float32)
    for y in range(height):
        for channel in range(3):
            line, base, total = image[channel, y], mean[channel, y], columns[channel]
            for x in range(width):
                line[x] = (line[x] - base[x]) * np.float32(1 - hidden[y, x])
                total[x] += line[x]
        for x in range(width):
            columns[3, x] += (mean[0, y, x] + np.float32(PEDESTAL)) * np.float32(1 - hidden[y, x])
            columns[4, x] += np.float32(1 - hidden[y, x])
        if (y + 1) % cell == 0 or y + 1 == height:
            for k in range(5):
                for x in range(width):
                    sums[k, y // cell, x // cell] += columns[k, x]
                    columns[k, x] = 0


@kernel
def _fill_hidden(difference: Image, mean: Image, hidden: Pixels, gain: Pixels) -> None:
    for channel in range(3):
        pedestal = np.float32(PEDESTAL if channel == 0 else 0)
        for y in range(len(hidden)):
            line, base = difference[channel, y], mean[channel, y]
            for x in range(len(line)):
                line[x] += np.float32(hidden[y, x]) * gain[y, x] * (base[x] + pedestal)
