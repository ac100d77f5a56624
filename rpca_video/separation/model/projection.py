"""The online model of Lee, Lee and Lee (2014): project each frame on PCP's column space.

It knows nothing of a picture's layout, so it also serves frames too small to have regions.
"""

from __future__ import annotations

import numpy as np

from rpca_video.options import SolverOptions
from rpca_video.separation.model.alignment import Aligner
from rpca_video.separation.model.averages import MAD_TO_DEVIATION
from rpca_video.separation.model.evidence import Traits
from rpca_video.separation.model.fitting import Model
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.noise import MIN_VARIANCE
from rpca_video.separation.model.regression import robust_fit
from rpca_video.separation.model.variation import TOLERANCE
from rpca_video.solvers import Decomposition, solve

MIN_SINGULAR_VALUE = 0.02  # Of the largest. PCP gives sensor noise many smaller ones.
MAX_RANK = 8


class Projection:
    """Backgrounds in the span of some orthonormal images."""

    def __init__(self, mean: Image, basis: Image, robust: bool) -> None:
        self.mean, self.rank, self._robust = mean, len(basis), robust
        self._basis = np.ascontiguousarray(basis.reshape(len(basis), mean.size), np.float32)

    def fit(self, image: Image) -> tuple[Image, float]:
        """Return the image's background, and 1 for its gain, which the span has taken up."""
        weights = self._basis @ image.ravel()
        if self._robust:
            used = slice(None) if image[1:].any() else slice(image[0].size)
            terms = np.ascontiguousarray(self._basis[:, used])
            for _ in range(2):  # Least squares is a poor start.
                robust_fit(terms, image.ravel()[used].copy(), weights)
        return (weights @ self._basis).reshape(image.shape), 1.0

    def usual(self) -> Image:
        return self.mean


def learn_projection(
    images: Image, solver: SolverOptions, robust: bool
) -> tuple[Model, Decomposition]:
    """Run PCP on (samples, 3, height, width) images and keep the leading column space."""
    channels = 3 if images[:, 1:].any() else 1
    matrix = images[:, :channels].reshape(len(images), -1).T
    parts = solve(
        matrix, "alm", SolverOptions(solver.lam, None, solver.tol or TOLERANCE, solver.max_iter)
    )
    low_rank = np.zeros_like(images)
    low_rank[:, :channels] = parts.low_rank.T.reshape(len(images), channels, *images.shape[2:])

    rows = low_rank.reshape(len(images), -1).astype(np.float64)
    squares, courses = np.linalg.eigh(rows @ rows.T)
    strong = np.count_nonzero(squares > MIN_SINGULAR_VALUE**2 * squares[-1])
    rank = min(solver.rank or min(int(strong), MAX_RANK), parts.rank)
    kept = slice(len(squares) - rank, None)
    basis = (courses[:, kept] / np.sqrt(squares[kept])).T @ rows

    spread = MAD_TO_DEVIATION * np.median(np.abs(images - low_rank), axis=0)
    noise = np.stack([spread[0] ** 2, spread[1] ** 2 + spread[2] ** 2]) + MIN_VARIANCE
    subspace = Projection(np.median(low_rank, axis=0), basis, robust)
    return Model(subspace, noise, Traits(), Aligner(subspace.mean[0]), shaky=False), parts
