"""The low-rank background: a mean and learned components, under a smooth illumination.

Some components span the whole view. Others span one of its overlapping tiles, so that lamps and
clouds in different places need not have been seen in every combination.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.illumination import IlluminationEstimator
from rpca_video.compute.jit import kernel
from rpca_video.compute.regression import keep_columns, robust_fit
from rpca_video.compute.statistics import principal_components
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import PEDESTAL, Mask, Pixels
from rpca_video.options import SolverOptions
from rpca_video.solvers import Decomposition, solve

THUMBNAIL_PIXELS = 1200  # Light changes over large areas, so the solver needs no more.
LAMBDA_FACTOR = 2.0  # Times PCP's usual weight. The mask has taken most outliers already.
TOLERANCE = 1e-4  # Of the solver: far below a grey level.
MIN_COMPONENT = 0.7  # Levels, root mean square over the view or the tile; weaker changes no mask.
SAMPLES_PER_COMPONENT = 4  # With fewer, components would learn the objects by heart.
LOCAL_FACTOR = 3.0  # A tile needs a stronger one, as it has fewer pixels to tell it from an object.
TILES = 4, 3  # Along the view's longer side and its shorter one.
RANGE_MARGIN = 0.5  # A component's weight may leave its learned range by this share of it.
MOST_HIDDEN = 0.7  # The share of the samples beyond which a cell cannot be completed.
IMPUTATIONS = 2  # Times that hidden pixels are replaced by the model's own values, and refitted.
FILL_CELLS = 2.0  # Of a thumbnail, over which the light on a hidden place is averaged.


class Basis(NamedTuple):
    """Components of one part of the view. A sample is its row of `coefficients` times `images`."""

    top: int
    left: int
    window: Pixels  # (height, width): the part's share of each pixel. Tiles' shares sum to 1.
    images: Image  # (components, 3, height, width)
    coefficients: Pixels  # (samples, components), with orthonormal columns.

    @property
    def place(self) -> tuple[slice, slice]:
        height, width = self.window.shape
        return np.s_[self.top : self.top + height, self.left : self.left + width]


@dataclass(frozen=True)
class Components:
    bases: list[Basis]  # The whole view's first, if it has any, and then the tiles'.
    residuals: Image  # (samples, 3, height, width): what they leave of the sample.
    decomposition: Decomposition | None  # Of the whole view.


class _Probe(NamedTuple):
    """What finds one basis's weights from the few pixels at which an image is read."""

    places: Pixels  # Flat indices into the (3, points) differences from the mean.
    precision: Pixels  # One over the noise's deviation there.
    terms: Pixels  # (components, places), times the precision.
    coefficients: Pixels  # (samples, components)
    samples: Pixels  # (samples, places): the product of those two.
    limits: Pixels  # (2, components). Far outside all that was seen is an object.

    @classmethod
    def of(cls, basis: Basis, rows: Pixels, columns: Pixels, noise: Image) -> _Probe:
        count, rows, columns = len(rows), rows - basis.top, columns - basis.left
        height, width = basis.window.shape
        points = np.flatnonzero((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width))
        rows, columns, own = rows[points], columns[points], basis.coefficients
        precision = (noise[:, *basis.place][:, rows, columns][[0, 1, 1]] ** -0.5).ravel()
        terms = basis.images[:, :, rows, columns].reshape(len(basis.images), -1) * precision
        terms, margin = np.ascontiguousarray(terms, np.float32), RANGE_MARGIN * np.ptp(own, axis=0)
        limits = np.array([own.min(axis=0) - margin, own.max(axis=0) + margin])
        places = (np.arange(3)[:, None] * count + points).ravel()
        return cls(places, precision, terms, own, own @ terms, limits)


@kernel
def _add_fitted(basis: Basis, probe: _Probe, differences: Pixels, out: Image) -> None:
    """Fit the basis to the differences that are not NaN, and add it to `out`.

    A basis of the whole view leaves in `differences` only what it does not explain.
    """
    places, precision = probe.places, probe.precision
    target, present = np.empty((1, len(places)), np.float32), np.empty(len(places), np.bool_)
    for i in range(len(places)):
        value = differences[places[i]] * precision[i]
        present[i] = not np.isnan(value)
        target[0, i] = value if present[i] else 0
    residual = keep_columns(target, present, 0.0)[0]
    weights = probe.coefficients[
        _nearest(keep_columns(probe.samples, present, 0.0), residual)
    ].copy()
    robust_fit(keep_columns(probe.terms, present, 0.0), residual, weights)
    done = 0
    for i in range(len(places) if basis.window.size == out[0].size else 0):
        if present[i]:
            differences[places[i]], done = residual[done] / precision[i], done + 1
    for k in range(len(weights)):
        weights[k] = min(max(weights[k], probe.limits[0, k]), probe.limits[1, k])
    _add_components(basis.images, weights, basis.window, basis.top, basis.left, out)


class Subspace:
    """Fits backgrounds to images, ignoring whatever stands in front."""

    def __init__(self, mean: Image, bases: Sequence[Basis], noise: Image) -> None:
        self.mean, self._bases, self._noise = mean, bases, noise
        self._illumination = IlluminationEstimator(mean)
        rows, columns = self._illumination.rows, self._illumination.columns
        self._probes = [_Probe.of(basis, rows, columns, noise) for basis in bases]

    @property
    def rank(self) -> int:
        """How many learned pictures span it: the mean and the components."""
        return 1 + sum(len(basis.images) for basis in self._bases)

    def fit(self, image: Image, seen: Pixels | None = None) -> tuple[Image, float]:
        """Return the image's background, and its brightness relative to the mean's.

        Where the uint8 mask `seen` is 0, the image is missing.
        """
        illumination, differences = self._illumination.measure(image, seen)
        background = self.mean.copy() if self._bases else self.mean
        for basis, probe in zip(self._bases, self._probes, strict=True):
            _add_fitted(basis, probe, differences.reshape(-1), background)
        return self._illumination.apply(illumination, background), illumination.gain

    def of_sample(self, index: int) -> Image:
        """Return the background of one of the normalised images that it was learned from."""
        return self._combine([basis.coefficients[index] for basis in self._bases])

    def usual(self) -> Image:
        """Return the background as it usually was."""
        each = (basis.coefficients for basis in self._bases)
        return self._combine([np.quantile(one, 0.5, axis=0, method="nearest") for one in each])

    def with_mean(self, mean: Image) -> Subspace:
        return Subspace(mean, self._bases, self._noise)

    def _combine(self, weights: Sequence[Pixels]) -> Image:
        out = self.mean.copy() if self._bases else self.mean
        for basis, own in zip(self._bases, weights, strict=True):
            _add_components(basis.images, own, basis.window, basis.top, basis.left, out)
        return out


def learn_components(
    images: Image,
    mean: Image,
    hidden: Pixels,
    solver: SolverOptions | None,
    residuals: Image,
    *,
    local: bool,
) -> Components:
    """Find how the background varies where it is not `hidden`, by principal component pursuit.

    Without a solver there are no components. With `local`, and unless the solver's options set
    the rank, each tile then gets those that the whole view's leave over. It fills `residuals`.
    """
    count = len(images)
    cell = max(1, round((hidden[0].size / THUMBNAIL_PIXELS) ** 0.5))
    thumbnails = np.array(
        parallel_map(
            lambda i: _residual(images[i], mean, hidden[i], cell, residuals[i]), range(count)
        )
    )
    if solver is None:
        return Components([], residuals, None)
    gaps = _hidden_cells(hidden, thumbnails.shape)
    coefficients, parts = _temporal_coefficients(thumbnails, solver, MIN_COMPONENT, gaps)
    whole = [(0, 0, np.ones(hidden.shape[1:], np.float32), coefficients)]
    bases = _regress(residuals, whole)
    for _ in range(IMPUTATIONS if bases else 0):
        residuals *= (hidden ^ 1)[:, None]
        bases[0].images[...] += _regress(residuals, whole)[0].images
    if local and solver.rank is None and thumbnails[0, 0].size < hidden[0].size:
        thumbnails = np.array(parts.restored.T).reshape(thumbnails.shape)
        thumbnails -= np.tensordot(coefficients @ coefficients.T, thumbnails, 1)
        tiles = []
        for top, left, window in _tiles(*hidden.shape[1:]):
            height, width = window.shape
            part = thumbnails[
                ..., top // cell : (top + height) // cell, left // cell : (left + width) // cell
            ]
            if np.square(part).mean() > LOCAL_FACTOR**2 * MIN_COMPONENT**2 / 3:
                found = _temporal_coefficients(part, solver, LOCAL_FACTOR * MIN_COMPONENT)[0]
                tiles.append(
                    (top, left, window, found[:, : count // SAMPLES_PER_COMPONENT**2].copy())
                )
        bases += _regress(residuals, tiles)
    return Components(bases, residuals, parts)


def _hidden_cells(hidden: Pixels, shape: tuple[int, ...]) -> Mask:
    """Return the thumbnails' missing entries. A cell that is seldom seen keeps its guess of 0."""
    shares = [cv2.resize(each * 255, shape[:1:-1], interpolation=cv2.INTER_AREA) for each in hidden]
    gaps = np.array(shares) > 127
    gaps &= gaps.mean(axis=0) < MOST_HIDDEN
    return np.broadcast_to(gaps[:, None], shape)


def _temporal_coefficients(
    thumbnails: Image, solver: SolverOptions, weakest: float, gaps: Mask | None = None
) -> tuple[Pixels, Decomposition]:
    """Return the leading right singular vectors of PCP's low-rank part, (samples, components)."""
    count = len(thumbnails)
    matrix = thumbnails.reshape(count, -1).T
    lam = solver.lam or LAMBDA_FACTOR / max(matrix.shape) ** 0.5
    options = SolverOptions(lam, None, solver.tol or TOLERANCE, solver.max_iter)
    missing = None if gaps is None else gaps.reshape(count, -1).T
    parts = solve(matrix, "irpca", options, missing=missing)
    energies, vectors = principal_components(parts.low_rank.astype(np.float64).T)
    strong = int(np.count_nonzero(energies > weakest**2 * matrix.size / 3))
    rank = min(strong, count // SAMPLES_PER_COMPONENT) if solver.rank is None else solver.rank - 1
    return np.ascontiguousarray(vectors[:, :rank], np.float32), parts


def _regress(residuals: Image, parts: Sequence[tuple[int, int, Pixels, Pixels]]) -> list[Basis]:
    """Return a basis for each place, window and coefficients, and take it out of the residuals."""
    bases = []
    for top, left, window, coefficients in parts:
        if coefficients.size:
            basis = Basis(top, left, window, residuals[:0], coefficients)
            images = np.tensordot(coefficients.T, residuals[..., *basis.place], 1)
            bases.append(basis._replace(images=images))

    def subtract(index: int) -> None:
        for each in bases:
            weights = -each.coefficients[index]
            _add_components(
                each.images, weights, each.window, each.top, each.left, residuals[index]
            )

    parallel_map(subtract, range(len(residuals)))
    return bases


def _tiles(height: int, width: int) -> Iterator[tuple[int, int, Pixels]]:
    """Yield each tile's top, left and window. Neighbours cross-fade over half a tile."""

    def spans(length: int, count: int) -> Iterator[tuple[int, Pixels]]:
        places = np.clip((np.arange(length) + 0.5) * count / length, 0.5, count - 0.5)
        for centre in np.arange(count) + 0.5:
            shares = np.clip(1.5 - 2 * np.abs(places - centre), 0, 1).astype(np.float32)
            inside = np.flatnonzero(shares)
            yield int(inside[0]), shares[inside]

    across, down = TILES if width >= height else TILES[::-1]
    if min(height, width) >= max(TILES):
        for (top, rows), (left, columns) in product(spans(height, down), spans(width, across)):
            yield top, left, np.outer(rows, columns)


@kernel
def _add_components(
    components: Image, weights: Pixels, window: Pixels, top: int, left: int, out: Image
) -> None:
    height, width = window.shape
    total = np.empty(width, np.float32)
    for channel in range(3):
        for y in range(height):
            total[:] = 0
            for k in range(len(weights)):
                weight, component = weights[k], components[k, channel, y]
                for x in range(width):
                    total[x] += weight * component[x]
            line, share = out[channel, top + y, left:], window[y]
            for x in range(width):
                line[x] += share[x] * total[x]


@kernel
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


def _residual(image: Image, mean: Image, hidden: Pixels, cell: int, out: Image) -> Image:
    """Overwrite `out` with the image's difference from the mean, and return a thumbnail of that.

    Where it is hidden, the light is taken to have changed as it did round about.
    """
    height, width = hidden.shape
    sums = np.zeros((5, -(-height // cell), -(-width // cell)), np.float32)
    _subtract_and_pool(image, mean, hidden, cell, out, sums)
    change, light = (cv2.GaussianBlur(plane, (0, 0), FILL_CELLS) for plane in (sums[0], sums[3]))
    gain = cv2.resize(change / (light + 0.05 * light.max() + 1e-6), None, fx=cell, fy=cell)
    _fill_hidden(out, mean, hidden, gain)
    return np.asarray(sums[:3] / (sums[4] + 0.2 * cell**2))


@kernel
def _subtract_and_pool(
    image: Image, mean: Image, hidden: Pixels, cell: int, out: Image, sums: Image
) -> None:
    """Write the visible differences, and each cell's sums of them, of brightness and of ones."""
    height, width = hidden.shape
    columns = np.zeros((5, width), np.float32)
    for y in range(height):
        for channel in range(3):
            line, base, total = out[channel, y], mean[channel, y], columns[channel]
            for x in range(width):
                line[x] = (image[channel, y, x] - base[x]) * np.float32(1 - hidden[y, x])
                total[x] += line[x]
        for x in range(width):
            columns[3, x] += (mean[0, y, x] + np.float32(PEDESTAL)) * np.float32(1 - hidden[y, x])
            columns[4, x] += np.float32(1 - hidden[y, x])
        if (y + 1) % cell == 0 or y + 1 == height:
            for k in range(5):
                for place in range(sums.shape[2]):
                    part = np.float32(0)
                    for x in range(
                        np.uint64(place * cell), np.uint64(min(place * cell + cell, width))
                    ):
                        part += columns[k, x]
                    sums[k, y // cell, place] = part
                for x in range(width):
                    columns[k, x] = 0


@kernel
def _fill_hidden(difference: Image, mean: Image, hidden: Pixels, gain: Pixels) -> None:
    for channel in range(3):
        pedestal = np.float32(PEDESTAL if channel == 0 else 0)
        for y in range(len(hidden)):
            line, base = difference[channel, y], mean[channel, y]
            for x in range(len(line)):
                line[x] += np.float32(hidden[y, x]) * gain[y, x] * (base[x] + pedestal)
